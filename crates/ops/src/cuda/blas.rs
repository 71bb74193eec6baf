//! Matrix products through cuBLASLt, with bias and ReLU in their epilogue.
//!
//! cuBLASLt is column-major, so it sees every matrix transposed and computes
//! outputᵀ = rightᵀ · leftᵀ. Its A is our right, and its B our left.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{
    self, cublasLtEpilogue_t as Epilogue, cublasLtMatmulDescAttributes_t as Attribute,
    cublasLtMatmulPreferenceAttributes_t as Preference, cudaDataType,
};
use cudarc::driver::{CudaSlice, CudaStream};

use crate::gpu::{Allocation, Form, MatrixProduct, Operand, ProductShape, StreamId};
use crate::{Precision, Result};

/// What cuBLAS advises for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;
/// What an [`Operand`] promises.
const ALIGNMENT_BYTES: u32 = 16;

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
    algorithm: sys::cublasLtMatmulAlgo_t,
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

    /// # Safety
    /// The product's addresses hold matrices of its shape.
    pub unsafe fn multiply(
        &mut self,
        stream_id: StreamId,
        stream: &CudaStream,
        product: &MatrixProduct,
    ) -> Result<()> {
        let plan = match self.plans.entry(product.shape) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Plan::new(self.handle.0, product.shape)?),
        };
        if product.shape.bias {
            plan.operation.set(Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias)?;
        }
        let (alpha, beta) = (1f32, f32::from(product.accumulate));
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
                &plan.algorithm,
                self.workspaces[stream_id as usize].address() as _,
                WORKSPACE_BYTES,
                stream.cu_stream().cast(),
            )
        }?;
        Ok(())
    }
}

impl Plan {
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
            (false, false) => Epilogue::CUBLASLT_EPILOGUE_DEFAULT,
            (false, true) => Epilogue::CUBLASLT_EPILOGUE_RELU,
            (true, false) => Epilogue::CUBLASLT_EPILOGUE_BIAS,
            (true, true) => Epilogue::CUBLASLT_EPILOGUE_RELU_BIAS,
        };
        operation.set(Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
        if shape.bias {
            // The search reads only this pointer's alignment, and the plan must suit every bias.
            operation
                .set(Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, u64::from(ALIGNMENT_BYTES))?;
        }

        let preference = Owned(lt::create_matmul_pref()?, lt::destroy_matmul_pref);
        preference
            .set(Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, WORKSPACE_BYTES as u64)?;
        for operand in [
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
            Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
        ] {
            preference.set(operand, ALIGNMENT_BYTES)?;
        }
        if shape.output.precision == Precision::Bf16 {
            // A long sum that is split must not pass through bf16 on the way.
            let in_f32 = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
            preference.set(Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, in_f32)?;
        }

        let layouts = [layout(shape.right)?, layout(shape.left)?, layout(shape.output)?];
        let [a, b, output] = &layouts;
        // SAFETY: all these objects are live.
        let found = unsafe {
            lt::get_matmul_algo_heuristic(
                handle,
                operation.0,
                a.0,
                b.0,
                output.0,
                output.0,
                preference.0,
            )
        }?;
        Ok(Self { operation, layouts, algorithm: found.algo })
    }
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

fn layout(
    Operand { rows, columns, stride, precision }: Operand,
) -> Result<Owned<sys::cublasLtMatrixLayout_t>> {
    let element = match precision {
        Precision::F32 => cudaDataType::CUDA_R_32F,
        Precision::Bf16 => cudaDataType::CUDA_R_16BF,
    };
    let layout = lt::create_matrix_layout(element, columns as u64, rows as u64, stride as i64)?;
    Ok(Owned(layout, lt::destroy_matrix_layout))
}

fn untyped<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}
