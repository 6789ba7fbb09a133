package streamstest

// Option changes how a Driver runs.
type Option func(*options)

type options struct {
	partitions    int32
	ofTopic       map[string]int32
	cache, faults bool
}

// WithPartitions gives every input and output topic n partitions. The default is 1.
// Internal topics are sized as an application sizes them.
func WithPartitions(n int32) Option { return func(o *options) { o.partitions = n } }

// WithTopicPartitions gives one input or output topic n partitions.
func WithTopicPartitions(topic string, n int32) Option {
	return func(o *options) { o.ofTopic[topic] = n }
}

// WithCache has tables hold their updates until Commit, and pass on only the last of each
// key, as in an application. Without it every update is passed on, and each send commits.
func WithCache() Option { return func(o *options) { o.cache = true } }

// WithFaults skips each record that cannot be decoded or processed, and keeps its error for Driver.Faults.
func WithFaults() Option { return func(o *options) { o.faults = true } }

func (o *options) partitionsOf(topic string) int32 {
	if n, ok := o.ofTopic[topic]; ok {
		return n
	}
	return o.partitions
}
