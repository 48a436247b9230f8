version: 1
name: telecom-events
description: Adds each device's inventory entries to the tags of its alarms.
nodes:
  - id: events
    type: source
    topic: events
    samples:
      - key: KC-1
        value: {InstanceName: KC-1, Name: LinkDown, Severity: 1, tags: {source: snmp}}
      - key: KC-2
        value: {InstanceName: KC-2, Name: HighTemperature, Severity: 3, tags: {source: snmp}}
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
    from: events
    table: inventory
  - id: out
    type: sink
    from: enrich
    topic: events-enriched
tests:
  - name: an alarm is matched by its InstanceName
    inputs:
      events:
        - value: {InstanceName: KC-1, Name: LinkDown, tags: {source: snmp}}
    expect:
      out:
        - value:
            InstanceName: KC-1
            Name: LinkDown
            tags: {source: snmp, priority: HIGH, site: Ottawa-North, vendor: Nordwave}
