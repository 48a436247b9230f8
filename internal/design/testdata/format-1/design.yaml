# A design in format 1. Every later release must open it, so never edit it.
version: 1
name: orders
description: Adds the customer's tier and a risk score.
on-error: dead-letter
dead-letter-topic: orders-rejected
properties:
  num.stream.threads: 3
  max.poll.records: "200"
  max.poll.interval.ms: 60000
  session.timeout.ms: 10000
  processing.guarantee: exactly_once_v2
  compression.type: ZSTD
nodes:
  - id: orders
    type: source
    topic: orders
    position: {x: 0, y: 40}
    samples:
      - {key: o-1, value: {customer: 7, total: 1.10}, headers: {trace: abc}}
  - id: customers
    type: table
    topic: customers
    samples:
      - value: {key: 7, data: {tier: gold}}
  - id: tier
    type: enrich-table
    from: orders
    table: customers
    event-key: customer
  - id: risk
    type: enrich-service
    from: tier
    service: risk
    answer-field: risk
    simulated-answer: {score: 0.2}
  - id: by-risk
    type: split
    from: risk
    branches:
      - {name: high, when: value.risk.score > 0.9}
  - id: out
    type: sink
    from: [by-risk.high, by-risk.default]
    topic: orders-enriched
tests:
  - name: a known customer gets a tier
    inputs:
      orders:
        - {key: o-2, value: {customer: 7}, headers: {trace: def}}
    answers:
      risk: {score: 0.95}
    statuses:
      risk: 200
    expect:
      out:
        - value: {customer: 7, tags: {tier: gold}, risk: {score: 0.95}}
      $dead-letter: []
