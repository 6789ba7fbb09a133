package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

// noArgs differs from cobra's, which calls the argument an unknown command.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("'%s' takes no arguments, but got %q", cmd.CommandPath(), args[0])
	}
	return nil
}

// atMost names the first argument too many, and shows what the command takes.
func atMost(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > count {
			return fmt.Errorf("%q is an argument too many for: %s", args[count], synopsis(cmd))
		}
		return nil
	}
}

// synopsis is a command's path with the words for its arguments.
func synopsis(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

// topicArgs accepts one or more different topic names.
func topicArgs(_ *cobra.Command, args []string) error {
	return distinctNames("topic", "topic name", args)
}

// distinctNames accepts one or more different names of things of one kind.
func distinctNames(kind, nameKind string, names []string) error {
	if len(names) == 0 {
		return fmt.Errorf("name a %s", kind)
	}
	for i, name := range names {
		if name == "" {
			return fmt.Errorf("a %s is empty", nameKind)
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("%s %q is named twice", kind, name)
		}
	}
	return nil
}

// keyValue is one use of a repeatable key=value flag.
type keyValue struct{ key, value string }

// parseKeyValues splits at the first "=" only, so values keep theirs, and
// their commas.
func parseKeyValues(flag string, texts []string) ([]keyValue, error) {
	pairs := make([]keyValue, len(texts))
	for i, text := range texts {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return nil, usagef("--%s takes key=value, not %q", flag, text)
		}
		pairs[i] = keyValue{key, value}
	}
	return pairs, nil
}

// parseTopicConfigs reads the uses of --config.
func parseTopicConfigs(texts []string) (map[string]*string, error) {
	pairs, err := parseKeyValues("config", texts)
	if err != nil {
		return nil, err
	}
	configs := make(map[string]*string, len(pairs))
	for _, pair := range pairs {
		if _, repeated := configs[pair.key]; repeated {
			return nil, usagef("--config sets %q twice", pair.key)
		}
		configs[pair.key] = &pair.value
	}
	return configs, nil
}

// parseKeySeparator reads --key-separator, which is nil unless given. A tab is
// hard to type in a shell, so \t stands for one.
func parseKeySeparator(cmd *cobra.Command, text string) ([]byte, error) {
	if !cmd.Flags().Changed("key-separator") {
		return nil, nil
	}
	if text == "" || strings.Contains(text, "\n") {
		return nil, usagef("--key-separator needs at least one character, and no line break")
	}
	return []byte(strings.ReplaceAll(text, `\t`, "\t")), nil
}

// exclusive fails if flag was given together with any of the others.
func exclusive(cmd *cobra.Command, flag string, others ...string) error {
	for _, other := range others {
		if cmd.Flags().Changed(flag) && cmd.Flags().Changed(other) {
			return usagef("--%s and --%s cannot be used together", flag, other)
		}
	}
	return nil
}

// needs fails if one of the flags was given without the needed one.
func needs(cmd *cobra.Command, needed string, flags ...string) error {
	for _, flag := range flags {
		if cmd.Flags().Changed(flag) && !cmd.Flags().Changed(needed) {
			return usagef("--%s needs --%s", flag, needed)
		}
	}
	return nil
}

// notEmpty fails if the flag was given an empty value, as an unset shell variable gives.
func notEmpty(cmd *cobra.Command, flag, value string) error {
	if cmd.Flags().Changed(flag) && value == "" {
		return usagef("--%s is empty", flag)
	}
	return nil
}

// positive fails if the flag was given a value below one.
func positive[N ~int | ~int16 | ~int32 | ~int64](cmd *cobra.Command, flag string, value N) error {
	if cmd.Flags().Changed(flag) && value < 1 {
		return usagef("--%s must be more than zero, not %v", flag, value)
	}
	return nil
}

// between fails unless the flag's value is from low to high.
func between[N ~int | ~int64](flag string, value, low, high N) error {
	if value < low || value > high {
		return usagef("--%s must be from %v to %v, not %v", flag, low, high, value)
	}
	return nil
}

// producerFlags are the flags of the commands that write records.
type producerFlags struct {
	acks        string
	compression string
}

func (f *producerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.acks, "acks", "all", "`replicas` that must confirm a write: all, 1 or 0")
	cmd.Flags().StringVar(&f.compression, "compression", "none", "`codec`: none, gzip, snappy, lz4 or zstd")
}

func (f *producerFlags) options() ([]kgo.Opt, error) {
	codec, ok := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}[f.compression]
	if !ok {
		return nil, usagef("--compression takes none, gzip, snappy, lz4 or zstd, not %q", f.compression)
	}
	options := []kgo.Opt{kgo.ProducerBatchCompression(codec)}

	// The protocol offers idempotence only with acks=all.
	switch f.acks {
	case "all", "-1":
		return options, nil
	case "1":
		return append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()), nil
	case "0":
		return append(options, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()), nil
	default:
		return nil, usagef("--acks takes all, 1 or 0, not %q", f.acks)
	}
}
