package cli

import "os"

// ballast is never touched, so it takes no memory, but the collector counts it as live and runs
// that much less often. A busy stream allocates hundreds of megabytes a second around a small live
// heap, and Go has no setting for a least heap; a higher GOGC would multiply large heaps too.
var ballast []byte

const ballastBytes = 32 << 20

// spaceOutCollections leaves the collector alone when the operator has tuned it.
func spaceOutCollections() {
	if ballast == nil && os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, ballastBytes)
	}
}
