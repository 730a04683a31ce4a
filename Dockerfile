# docker build -t urlake .
# docker build -t urlake --build-arg FEATURES=cluster .
FROM rust:1.95-bookworm AS build
ARG FEATURES=""
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local --features "$FEATURES"

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 urlake
COPY --from=build /usr/local/bin/urlake /usr/local/bin/urlake
USER urlake
WORKDIR /home/urlake
ENTRYPOINT ["urlake"]
