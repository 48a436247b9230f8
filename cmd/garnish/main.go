// Command garnish enriches the records of Kafka topics from services and tables.
package main

import (
	"os"

	"github.com/garnish/garnish/internal/cli"
)

// version is set by release builds: -ldflags "-X main.version=1.2.3".
var version string

func main() {
	os.Exit(cli.Main(version))
}
