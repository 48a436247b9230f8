package node

func tableKind() Kind {
	return Kind{
		Type: "table", Title: "Read a table", Group: groupInputs,
		Description: "Names a topic that holds rows. An enrich-table node refers to it in its `table` field; no node reads `from` it.",
		blank:       func() Settings { return new(Table) },
	}
}

// Table names a topic of rows. The enrich-table nodes that use it say what a row is.
type Table struct{ Input }

func (t *Table) fields() []field { return append(t.topicFields(), t.samplesField()) }
