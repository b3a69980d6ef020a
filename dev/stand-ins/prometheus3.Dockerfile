# stands in for: quay.io/prometheus/prometheus:v3.13.5
# The same version, built from its Go module with only Kubernetes' discovery and no web page.
ARG BASE
FROM ${BASE}
COPY --from=built prometheus /usr/bin/prometheus
RUN install -d -o 65534 -g 65534 /prometheus /etc/prometheus
USER 65534
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
