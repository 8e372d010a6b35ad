# Shimmer with the JIT and NVIDIA's libraries. UNTESTED: this image has never been built.
#
#   docker build -t shimmer .
#   docker run --rm --gpus all -v "$PWD:/data" shimmer run main.shm

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN test -n "$(scripts/find-llvm)" && scripts/cargo-with-llvm build --release --bin shimmer

# It has NVRTC, cuBLAS, cuSOLVER and cuFFT under /usr/local/cuda, where Shimmer looks.
FROM nvidia/cuda:13.0.0-runtime-ubuntu24.04
COPY --from=build /source/target/release/shimmer /usr/local/bin/
COPY examples /usr/local/share/shimmer/examples
WORKDIR /data
ENTRYPOINT ["shimmer"]
