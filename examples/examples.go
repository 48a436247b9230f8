// Package examples holds the designs that the playground runs, and their schemas.
package examples

import "embed"

// Files has a design in each *.yaml, and in schemas/ a file named after each subject.
//
//go:embed *.yaml schemas
var Files embed.FS
