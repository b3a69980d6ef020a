# stands in for: registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.18.0
# The same version, built from its Go module.
ARG BASE
FROM ${BASE}
COPY --from=built v2 /kube-state-metrics
USER 65534
ENTRYPOINT ["/kube-state-metrics"]
