// Package streams is Kafka Streams for Go: it filters, joins and aggregates the records of topics,
// with state that survives failures. It is a library, and runs against Klamm and Apache Kafka alike.
//
//	t := streams.NewTopology()
//	clicks := streams.NewStream(t, streams.NewTopic("clicks", serde.String(), serde.String()))
//	streams.GroupByKey(clicks).Count("counts").To(streams.NewTopic("totals", serde.String(), serde.Int64()))
//
//	app, err := streams.New(t, streams.Config{ID: "clicks", Brokers: []string{"localhost:9092"}})
//	if err != nil {
//		return err
//	}
//	return app.Run(ctx)
//
// Package streamstest runs a topology in a test, and pebblestore keeps state on disk.
// The tutorial is docs/streams.md, and docs/streams-running.md covers operating an application.
//
// # The model
//
// A [Stream] is a sequence of events, and a [Table] the latest value of each key. The steps between them
// make a [Topology]. Steps that need no new type are methods, and the others functions. [Process] adds
// a step of one's own, and a [View] reads state from outside.
//
// An [App] runs the topology as tasks, one for each partition of the inputs, which all instances with one
// [Config] ID share among them. Each store is backed by a changelog topic, so a task can move. After a step
// has replaced keys, the next that has state sends the records through a repartition topic. Inputs that
// are joined or aggregated together must be co-partitioned: equally many partitions, and keys placed alike.
//
// # Nulls
//
// A nil pointer, slice, map or interface is a null, and a null value deletes a table's row. A null of a
// type that has no nil reaches functions as the zero value, and stays null until a function replaces
// it. [serde.Nullable] gives any type a nil. The side of a join that may be missing is a pointer.
//
// # Serdes
//
// A [Topic] has the serdes of its key and value, which follow them until a function replaces them.
// Strings, byte slices and the common numbers have Kafka's. Any other type that goes into a store or a
// repartition topic needs [UseSerde], and [New] says which. Keys are equal if their bytes are.
//
// # Names and upgrades
//
// Every step with state takes a name, from which its stores and internal topics are named. So state stays
// with its step when others are added or removed, and a step with a new name starts empty, from where the
// application has got to. Give it one when the encoding of its keys or values, its kind or its windows
// change: that is noticed only if the old bytes do not decode. Steps without state may change one instance
// at a time. A change of inputs, stores or repartitions needs all instances stopped first.
//
// # Time
//
// A record's event time is its timestamp, or what its topic's Time function gives. A task takes the earliest
// record among its inputs. Stream time is the latest event time seen in a partition. It alone closes
// [Windows], so they stay open while the input is quiet, and one record from the far future makes
// all that follow late. A Time function that limits what it returns prevents that.
//
// # Faults
//
// No step returns an error: the faults of a topology come together from [New] or [Topology.Check].
// A record is faulty if it cannot be decoded, if a function returns an error or panics for it, or if its result
// is too large to write. A [Policy] decides what follows. [App.Run] outlasts failures of the cluster by
// going back to its last commit, so a function may see a record twice. With ExactlyOnce it counts once
// in stores and topics, but effects elsewhere are repeated.
//
// # Concurrency
//
// A task handles one record at a time, but tasks run in parallel, so functions and serdes must be safe for
// concurrent use. What the build function of a processor makes belongs to one task, and needs no lock.
//
// Steps that follow the same stream or table get the same keys, values and headers, so a function must not
// change what it is given. An aggregate is the exception: it is decoded for each call. Likewise, changing
// a value that a store has returned changes nothing until it is Put.
package streams
