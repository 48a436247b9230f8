// Package examples holds the designs that the playground runs, and their schemas.
// The other folders are worked examples for readers, which it does not deploy.
package examples

import "embed"

// Files has a design in each *.yaml, and in schemas/ a file named after each subject.
//
//go:embed *.yaml schemas
var Files embed.FS
