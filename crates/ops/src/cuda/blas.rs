//! Matrix products through cuBLASLt, with bias, ReLU and ReLU's backward pass in their epilogue.
//!
//! cuBLASLt is column-major, so it sees every matrix transposed and computes
//! outputᵀ = rightᵀ · leftᵀ. Its A is our right, and its B our left.
//!
//! NVIDIA promises the same bits from one version of cuBLAS on GPUs of one architecture and size,
//! provided that each stream has a workspace of its own. The list of algorithms must then not
//! depend on the process, so nothing that it is asked with comes from an address or from free memory.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::c_void;
use std::sync::Arc;
use std::{mem, ptr};

use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{
    self, cublasLtEpilogue_t as Epilogue, cublasLtMatmulDescAttributes_t as Attribute,
    cublasLtMatmulPreferenceAttributes_t as Preference,
    cublasLtMatrixLayoutAttribute_t as LayoutAttribute, cudaDataType,
};
use cudarc::driver::{CudaSlice, CudaStream};

use crate::gpu::{Allocation, Form, MatrixProduct, Operand, ProductShape, StreamId};
use crate::{Error, Precision, Result};

/// What cuBLAS advises for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;
/// What an [`Operand`] promises.
const ALIGNMENT_BYTES: usize = 16;
/// How many of its likeliest algorithms cuBLASLt is asked for.
const MOST_ALGORITHMS: usize = 8;

pub(super) struct Blas {
    plans: HashMap<ProductShape, Plan>,
    handle: Owned<sys::cublasLtHandle_t>,
    /// Only [`StreamId::Main`] and [`StreamId::Weights`] multiply, and each has its own.
    workspaces: [CudaSlice<u8>; 2],
}

struct Plan {
    operation: Owned<sys::cublasLtMatmulDesc_t>,
    /// These describe A, B and the output.
    layouts: [Owned<sys::cublasLtMatrixLayout_t>; 3],
    /// cuBLASLt expects the first to be the fastest.
    algorithms: Vec<sys::cublasLtMatmulAlgo_t>,
}

/// A cuBLASLt object and the function that destroys it.
struct Owned<T: Copy>(T, unsafe fn(T) -> Result<(), lt::CublasError>);

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is live, and this is its only owner.
        let _ = unsafe { self.1(self.0) };
    }
}

impl Blas {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        Ok(Self {
            plans: HashMap::new(),
            handle: Owned(lt::create_handle()?, lt::destroy_handle),
            workspaces: [
                stream.alloc_zeros(WORKSPACE_BYTES)?,
                stream.alloc_zeros(WORKSPACE_BYTES)?,
            ],
        })
    }

    pub fn algorithms(&mut self, shape: ProductShape) -> Result<usize> {
        Ok(Plan::of(&mut self.plans, self.handle.0, shape)?.algorithms.len())
    }

    /// # Safety
    /// The product's addresses hold matrices of its shape.
    pub unsafe fn multiply(
        &mut self,
        stream_id: StreamId,
        stream: &CudaStream,
        product: &MatrixProduct,
    ) -> Result<()> {
        let plan = Plan::of(&mut self.plans, self.handle.0, product.shape)?;
        if product.shape.bias {
            plan.operation.set(Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias)?;
        }
        if product.shape.signs {
            plan.operation
                .set(Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, product.signs)?;
        }
        let algorithm = plan.algorithms.get(product.algorithm).ok_or_else(|| {
            Error::Unsupported(format!("cuBLASLt has no algorithm for {:?}", product.shape))
        })?;
        let (alpha, beta) = (1f32, f32::from(product.shape.accumulate));
        let [a, b, output] = &plan.layouts;
        // SAFETY: the caller vouches for the matrices, and no other stream has this workspace.
        unsafe {
            lt::matmul(
                self.handle.0,
                plan.operation.0,
                untyped(&alpha),
                untyped(&beta),
                product.right as _,
                a.0,
                product.left as _,
                b.0,
                product.output as _,
                output.0,
                product.output as _,
                output.0,
                algorithm,
                self.workspaces[stream_id as usize].address() as _,
                WORKSPACE_BYTES,
                stream.cu_stream().cast(),
            )
        }?;
        Ok(())
    }
}

impl Plan {
    fn of(
        plans: &mut HashMap<ProductShape, Self>,
        handle: sys::cublasLtHandle_t,
        shape: ProductShape,
    ) -> Result<&Self> {
        Ok(match plans.entry(shape) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Self::new(handle, shape)?),
        })
    }

    fn new(handle: sys::cublasLtHandle_t, shape: ProductShape) -> Result<Self> {
        let operation = lt::create_matmul_desc(
            sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
            cudaDataType::CUDA_R_32F,
        )?;
        let operation = Owned(operation, lt::destroy_matmul_desc);
        operation
            .set(Attribute::CUBLASLT_MATMUL_DESC_TRANSA, i32::from(shape.form == Form::Forward))?;
        operation.set(
            Attribute::CUBLASLT_MATMUL_DESC_TRANSB,
            i32::from(shape.form == Form::WeightGradient),
        )?;
        let epilogue = match (shape.bias, shape.relu) {
            (_, false) if shape.signs => Epilogue::CUBLASLT_EPILOGUE_DRELU,
            (false, true) if shape.signs => Epilogue::CUBLASLT_EPILOGUE_RELU_AUX,
            (true, true) if shape.signs => Epilogue::CUBLASLT_EPILOGUE_RELU_AUX_BIAS,
            (false, false) => Epilogue::CUBLASLT_EPILOGUE_DEFAULT,
            (false, true) => Epilogue::CUBLASLT_EPILOGUE_RELU,
            (true, false) => Epilogue::CUBLASLT_EPILOGUE_BIAS,
            (true, true) => Epilogue::CUBLASLT_EPILOGUE_RELU_BIAS,
        };
        operation.set(Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
        if shape.bias {
            // The search reads only this pointer's alignment, and the plan must suit every bias.
            operation.set(Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, ALIGNMENT_BYTES as u64)?;
        }
        if shape.signs {
            operation.set(
                Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
                ALIGNMENT_BYTES as u64,
            )?;
            operation
                .set(Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, shape.sign_stride() as i64)?;
        }

        let layout = |operand| layout(operand, shape.batch);
        let layouts = [layout(shape.right)?, layout(shape.left)?, layout(shape.output)?];
        let ([a, b, output], preference) = (&layouts, preference(shape)?);
        // SAFETY: a result is plain numbers, and zero is the status of success.
        let mut found: [sys::cublasLtMatmulHeuristicResult_t; MOST_ALGORITHMS] =
            unsafe { mem::zeroed() };
        let mut count = 0;
        // SAFETY: all these objects are live, and `found` has room for what is asked for.
        let status = unsafe {
            sys::cublasLtMatmulAlgoGetHeuristic(
                handle,
                operation.0,
                a.0,
                b.0,
                output.0,
                output.0,
                preference.0,
                MOST_ALGORITHMS as i32,
                found.as_mut_ptr(),
                &mut count,
            )
        };
        if status != sys::cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED {
            status.result()?;
        }
        let usable = found[..count as usize].iter().filter(|found| found.state.result().is_ok());
        let algorithms: Vec<_> = usable.map(|found| found.algo).collect();
        Ok(Self { operation, layouts, algorithms })
    }
}

fn preference(shape: ProductShape) -> Result<Owned<sys::cublasLtMatmulPreference_t>> {
    let preference = Owned(lt::create_matmul_pref()?, lt::destroy_matmul_pref);
    preference.set(Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, WORKSPACE_BYTES as u64)?;
    for (attribute, operand) in [
        (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, shape.right),
        (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, shape.left),
        (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, shape.output),
        (Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, shape.output),
    ] {
        let distances = (operand.stride | operand.step) * operand.precision.bytes();
        preference.set(attribute, 1u32 << (distances | ALIGNMENT_BYTES).trailing_zeros())?;
    }
    // The parts of a split sum must stay f32, and be added up in a step of their own. An algorithm
    // that does not split is always allowed.
    let apart = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    preference.set(Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, apart)?;
    Ok(preference)
}

impl Owned<sys::cublasLtMatmulDesc_t> {
    fn set<T>(&self, attribute: Attribute, value: T) -> Result<()> {
        // SAFETY: cuBLASLt copies the value, and checks its size.
        Ok(unsafe {
            lt::set_matmul_desc_attribute(self.0, attribute, untyped(&value), size_of::<T>())
        }?)
    }
}

impl Owned<sys::cublasLtMatmulPreference_t> {
    fn set<T>(&self, attribute: Preference, value: T) -> Result<()> {
        // SAFETY: cuBLASLt copies the value, and checks its size.
        Ok(unsafe {
            lt::set_matmul_pref_attribute(self.0, attribute, untyped(&value), size_of::<T>())
        }?)
    }
}

impl Owned<sys::cublasLtMatrixLayout_t> {
    fn set<T>(&self, attribute: LayoutAttribute, value: T) -> Result<()> {
        // SAFETY: cuBLASLt copies the value, and checks its size.
        Ok(unsafe {
            lt::set_matrix_layout_attribute(self.0, attribute, untyped(&value), size_of::<T>())
        }?)
    }
}

fn layout(
    Operand { rows, columns, stride, step, precision }: Operand,
    batch: usize,
) -> Result<Owned<sys::cublasLtMatrixLayout_t>> {
    let element = match precision {
        Precision::F32 => cudaDataType::CUDA_R_32F,
        Precision::Bf16 => cudaDataType::CUDA_R_16BF,
    };
    let layout = lt::create_matrix_layout(element, columns as u64, rows as u64, stride as i64)?;
    let layout = Owned(layout, lt::destroy_matrix_layout);
    layout.set(LayoutAttribute::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch as i32)?;
    layout.set(LayoutAttribute::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, step as i64)?;
    Ok(layout)
}

fn untyped<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}
