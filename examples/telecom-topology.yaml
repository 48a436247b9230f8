version: 1
name: telecom-topology
description: Gives topology records, which come with no tags, their inventory entries.
nodes:
  - id: topology
    type: source
    topic: topology
    samples:
      - key: KC-1
        value: {ID: KC-1, type: Router, connectedTo: [KC-2]}
      - key: KC-2
        value: {ID: KC-2, type: Switch, connectedTo: [KC-3]}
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
    from: topology
    table: inventory
  - id: out
    type: sink
    from: enrich
    topic: topology-enriched
tests:
  - name: tags are created on a hit
    inputs:
      topology:
        - value: {ID: KC-2, type: Switch}
    expect:
      out:
        - value: {ID: KC-2, type: Switch, tags: {priority: LOW, site: Kanata, vendor: Fibrex}}
