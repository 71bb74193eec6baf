//! The scheduler, the job store and the gRPC service.
