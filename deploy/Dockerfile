# From the repository's root: docker build -f deploy/Dockerfile -t nodecast .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# The Cluster Autoscaler's chart runs ./cluster-autoscaler from /, with flags and no command.
RUN cargo build --release --locked --package nodecast \
    && install -D target/release/nodecast /image/nodecast \
    && ln -s nodecast /image/cluster-autoscaler

# It has glibc and the certificates that calls to AWS need, and no shell.
FROM gcr.io/distroless/cc-debian12
COPY --from=build /image/ /
WORKDIR /
USER 65534:65534
EXPOSE 8085
ENTRYPOINT ["/nodecast"]
