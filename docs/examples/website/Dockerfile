# Every Watchbill image holds k8score, and that of lease holds little else.
ARG BASE=watchbill-lease:0.1.0
FROM ${BASE}
COPY website.py /controller/
ENTRYPOINT ["python", "/controller/website.py"]
