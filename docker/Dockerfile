# From the project's root: docker build -f docker/Dockerfile -t sequela .
# The full image has the C++ compiler that pyjpegls needs.
FROM python:3.14-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY sequela sequela
RUN python -m venv /opt/sequela && /opt/sequela/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.14-slim-bookworm
RUN groupadd --gid 10001 sequela \
    && useradd --uid 10001 --gid sequela --no-log-init --home-dir /var/cache/sequela sequela \
    && install -d -o sequela -g sequela -m 700 /var/lib/sequela /var/cache/sequela /backup
COPY --from=build /opt/sequela /opt/sequela
# Numba and Matplotlib keep compiled code and font lists below HOME, so the rest can be read-only.
ENV PATH=/opt/sequela/bin:$PATH \
    HOME=/var/cache/sequela \
    NUMBA_CACHE_DIR=/var/cache/sequela/numba \
    SEQUELA_DATA_DIR=/var/lib/sequela
USER 10001:10001
WORKDIR /var/cache/sequela
VOLUME ["/var/lib/sequela", "/var/cache/sequela"]
EXPOSE 11112 8080
HEALTHCHECK --interval=30s --timeout=20s --start-period=300s CMD ["sequela", "health"]
ENTRYPOINT ["sequela"]
CMD ["serve"]
