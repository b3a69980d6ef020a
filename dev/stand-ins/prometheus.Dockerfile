# stands in for: quay.io/prometheus/prometheus:v2.51.1
# conda-forge: prometheus=2.34.0
# It has that image's paths, user and defaults. Debian's newer build lacks Kubernetes discovery.
ARG BASE
FROM ${BASE}
COPY --from=conda bin/prometheus /usr/bin/prometheus
RUN install -d -o 65534 -g 65534 /prometheus /etc/prometheus
USER 65534
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
