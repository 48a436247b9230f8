version: 1
name: orders-avro
description: Reads Avro orders, adds the site of the device that each is for, and writes Avro.
nodes:
  - id: orders
    type: source
    topic: orders
    value-serde: avro
    samples:
      - value: {id: 9007199254740993, device: KC-1, amount: 19.99, placed: "2026-01-05T09:30:00.25Z"}
  - id: inventory
    type: table
    topic: dataInput
    samples:
      - key: KC-1
        value: {key: KC-1, data: {priority: HIGH, site: Ottawa-North, vendor: Nordwave}}
      - key: KC-2
        value: {key: KC-2, data: {priority: LOW, site: Kanata, vendor: Fibrex}}
  - id: enrich
    type: enrich-table
    from: orders
    table: inventory
    event-key: device
    event-map: delivery
    fields: [site, priority]
  # Encoded with the latest schema of the subject orders-enriched-value.
  - id: out
    type: sink
    from: enrich
    topic: orders-enriched
    value-serde: avro
tests:
  - name: the id and the amount stay exact
    inputs:
      orders:
        - value: {id: 9007199254740993, device: KC-2, amount: 0.10, placed: "2026-01-05T09:30:00Z"}
    expect:
      out:
        - value:
            id: 9007199254740993
            device: KC-2
            amount: 0.10
            placed: "2026-01-05T09:30:00Z"
            delivery: {priority: LOW, site: Kanata}
