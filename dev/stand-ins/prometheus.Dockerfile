# Stands in for quay.io/prometheus/prometheus:v2.51.1
# Debian's Prometheus, at the paths and with the user and defaults of that image.
ARG BASE
FROM ${BASE}
RUN cd /tmp && apt-get update && apt-get download prometheus \
    && dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x -C / ./usr/bin \
    && install -d -o 65534 -g 65534 /prometheus /etc/prometheus \
    && rm -rf /tmp/* /var/lib/apt/lists/* /var/cache/apt
USER 65534
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
