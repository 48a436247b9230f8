version: 1
name: findings-protobuf
description: Reads a scanner's Protobuf findings, asks a service how severe each is, and writes Protobuf.
nodes:
  - id: findings
    type: source
    topic: findings
    value-serde: protobuf
    samples:
      - value: {id: 1, device: KC-1, summary: heap overflow in the parser}
  - id: rate
    type: enrich-service
    from: findings
    service: severity
    request: '{"text": value.summary}'
    answer-field: severity
    answer-mapping: answer.severity
    simulated-answer: {severity: high, confidence: 0.8}
    cache-ttl: 1m
    on-failure: fallback
    fallback-answer: {severity: unrated}
  # Encoded with the latest schema of the subject findings-rated-value.
  - id: out
    type: sink
    from: rate
    topic: findings-rated
    value-serde: protobuf
tests:
  - name: only the severity is kept of the answer
    expect:
      out:
        - value: {id: 1, device: KC-1, summary: heap overflow in the parser, severity: high}
  - name: a service that is down leaves the finding unrated
    statuses:
      rate: 503
    expect:
      out:
        - value: {id: 1, device: KC-1, summary: heap overflow in the parser, severity: unrated}
          headers: {garnish-fallback: rate}
