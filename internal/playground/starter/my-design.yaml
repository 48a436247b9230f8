# Yours to change. The playground writes this file only if it is missing.
version: 1
name: my-design
nodes:
  - id: in
    type: source
    topic: my-input
    samples:
      - value: {id: 1, text: heap overflow in the parser}
  # The stand-in reads the text in any JSON, so the whole record is the request.
  - id: rate
    type: enrich-service
    from: in
    service: severity
    answer-field: rating
    simulated-answer: {severity: high, confidence: 0.8}
  - id: out
    type: sink
    from: rate
    topic: my-output
