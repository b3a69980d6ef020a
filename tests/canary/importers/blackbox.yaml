modules:
  http_2xx:
    prober: http
    timeout: 5s
    http:
      valid_status_codes: [200, 204]
      follow_redirects: false
      fail_if_body_matches_regexp:
        - "Café closed"
  ssh_banner:
    prober: tcp
    tcp:
      query_response:
        - expect: "^SSH-2.0-"
        - send: "SSH-2.0-check"
  ping:
    prober: icmp
