// Klamm is an Apache Kafka broker and its client tools in one binary.
package main

import (
	"os"

	"github.com/klamm-io/klamm/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
