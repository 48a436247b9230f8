// Package problem describes a fault that a user can fix, and its fix.
package problem

import (
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a problem blocks a run.
type Severity string

// Errors block a run or a deploy; warnings never do.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is one finding about a design. Line and Column count from 1, and are 0 when unknown.
type Problem struct {
	Severity Severity `json:"severity" enum:"error,warning"`
	Code     string   `json:"code"`
	Node     string   `json:"node"`
	Field    string   `json:"field"`
	Message  string   `json:"message"`
	Line     int      `json:"line,omitempty"`
	Column   int      `json:"column,omitempty"`
	Fix      *Fix     `json:"fix,omitempty"`
}

// Fix is a change to the design that ends a problem. Every front applies the same patch.
type Fix struct {
	Label string      `json:"label"`
	Patch []Operation `json:"patch"`
}

// Operation is one step of a JSON Patch (RFC 6902).
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// String gives the message with its line and node, where the message does not name the node itself.
func (p Problem) String() string {
	text := p.Message
	if p.Node != "" && !strings.Contains(text, "'"+p.Node+"'") {
		text = fmt.Sprintf("node '%s': %s", p.Node, text)
	}
	if p.Line > 0 {
		text = fmt.Sprintf("line %d: %s", p.Line, text)
	}
	return text
}

// HasErrors reports whether any of the problems blocks a run.
func HasErrors(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Severity == Error })
}

// List carries problems as an error. Its text leaves the warnings out.
type List []Problem

func (l List) Error() string {
	var lines []string
	for _, p := range l {
		if p.Severity == Error {
			lines = append(lines, p.String())
		}
	}
	return strings.Join(lines, "; ")
}
