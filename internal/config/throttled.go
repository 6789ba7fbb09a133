package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// ThrottledReplicas is the set of a topic's replicas that a throttle applies
// to. The zero value is empty.
type ThrottledReplicas struct {
	all      bool
	replicas map[replicaID]bool
}

type replicaID struct{ partition, broker int32 }

// Has reports whether the set holds this broker's replica of a partition.
func (t ThrottledReplicas) Has(partition, broker int32) bool {
	return t.all || t.replicas[replicaID{partition, broker}]
}

// newThrottledReplicas reads a value that has passed checkReplicas.
func newThrottledReplicas(value string) ThrottledReplicas {
	if value == "" || value == "*" {
		return ThrottledReplicas{all: value == "*"}
	}
	replicas := map[replicaID]bool{}
	for _, item := range splitList(value) {
		first, second, _ := strings.Cut(item, ":")
		partition, partitionErr := strconv.ParseInt(first, 10, 32)
		broker, brokerErr := strconv.ParseInt(second, 10, 32)
		// A number too large for an id names no replica.
		if partitionErr == nil && brokerErr == nil {
			replicas[replicaID{int32(partition), int32(broker)}] = true
		}
	}
	return ThrottledReplicas{replicas: replicas}
}

func checkReplicas(value string) error {
	isNumber := func(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
	isMalformed := func(item string) bool {
		partition, node, _ := strings.Cut(item, ":")
		return !isNumber(partition) || !isNumber(node)
	}
	if value != "*" && slices.ContainsFunc(splitList(value), isMalformed) {
		return errors.New("must be * or a list of PARTITION:NODE, as in 0:1,1:2")
	}
	return nil
}
