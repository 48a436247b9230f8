version: 1
name: telecom-metrics
description: Adds each device's inventory entries to the tags of its metrics.
nodes:
  - id: metrics
    type: source
    topic: metrics
    samples:
      - key: KC-1
        value:
          instance: KC-1
          properties: {dataSource: snmp-east, interval: 60}
          metrics: {cpu: 41.5, rxBytes: 18230411}
          tags: {region: east}
      - key: KC-9
        value:
          instance: KC-9
          properties: {dataSource: snmp-west, interval: 60}
          metrics: {cpu: 7.2, rxBytes: 90210}
          tags: {region: west}
  - id: inventory
    type: table
    topic: dataInput
    samples:
      - key: KC-1
        value: {key: KC-1, data: {priority: HIGH, site: Ottawa-North, vendor: Nordwave}}
      - key: KC-2
        value: {key: KC-2, data: {priority: LOW, site: Kanata, vendor: Fibrex}}
  # By default the event's instance is looked up among the rows' keys, and the row's data goes into tags.
  - id: enrich
    type: enrich-table
    from: metrics
    table: inventory
  - id: out
    type: sink
    from: enrich
    topic: metrics-enriched
tests:
  - name: a known device gains its entries
    inputs:
      metrics:
        - value: {instance: KC-2, tags: {region: east}}
    expect:
      out:
        - value: {instance: KC-2, tags: {region: east, priority: LOW, site: Kanata, vendor: Fibrex}}
  - name: an unknown device passes unchanged, and is marked
    inputs:
      metrics:
        - value: {instance: KC-9, tags: {region: west}}
    expect:
      out:
        - value: {instance: KC-9, tags: {region: west}}
          headers: {garnish-miss: enrich}
