// Wordcount counts the words in a topic of lines, exactly once, and writes each word
// with its latest count to another topic. Both topics must exist:
//
//	klamm topic create lines counts
//	echo "to be or not to be" | klamm produce lines
//	go run ./examples/wordcount -in lines -out counts -state /tmp/wordcount
//
// To share the work, start it again with another state directory. The application's
// id is wordcount-IN-OUT, so each pair of topics has counts of its own.
package main

import (
	"context"
	"flag"
	"iter"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/pebblestore"
	"github.com/klamm-io/klamm/streams/serde"
)

func lines(name string) streams.Topic[[]byte, string] {
	return streams.NewTopic(name, serde.Bytes(), serde.String())
}

func counts(name string) streams.Topic[string, int64] {
	return streams.NewTopic(name, serde.String(), serde.Decimal())
}

func topology(in, out string) *streams.Topology {
	t := streams.NewTopology()
	words := streams.FlatMapValues(streams.NewStream(t, lines(in)), func(_ []byte, line string) iter.Seq[string] {
		return strings.FieldsSeq(line)
	})
	streams.GroupBy(words, func(_ []byte, word string) string { return word }).Count("counts").To(counts(out))
	return t
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	brokers := flag.String("b", "localhost:9092", "brokers, as `host:port,...`")
	in := flag.String("in", "lines", "the `topic` of lines")
	out := flag.String("out", "counts", "the `topic` of counts")
	dir := flag.String("state", "wordcount-state", "the `directory` for this instance's state")
	flag.Parse()

	app, err := streams.New(topology(*in, *out), streams.Config{
		ID:          "wordcount-" + *in + "-" + *out,
		Brokers:     strings.Split(*brokers, ","),
		ExactlyOnce: true,
		Storage:     pebblestore.New(*dir),
	})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}
