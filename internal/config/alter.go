package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// maxForeignKeys bounds the keys of one resource that are not in the table.
const maxForeignKeys = 100

// Validate checks the whole set of overrides that a resource would have. Of
// several faults it reports the first by key name.
func (s *Settings) Validate(scope Scope, overrides map[string]string) error {
	values := make(layer, len(overrides))
	foreign := 0
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		k, err := scope.findSettable(name)
		if err != nil {
			return err
		}
		if values[name], err = k.parse(overrides[name]); err != nil {
			code := scope.code()
			if errors.Is(err, errTooLong) {
				code = kerr.InvalidConfig
			}
			return kafkaerr.New(code, "%w", k.fault(overrides[name], err))
		}
		if scope.ofBrokers() && brokerKeys().byName[name] == nil {
			if foreign++; foreign > maxForeignKeys {
				return kafkaerr.New(kerr.InvalidConfig, "more than the limit of %d keys for plugins and single listeners", maxForeignKeys)
			}
		}
	}

	var conflicts []conflict
	switch ls := s.layers; scope {
	case ScopeTopic:
		conflicts = ls.conflicts(values)
	case ScopeGroup:
		conflicts = ls.groupConflicts(values)
	case ScopeNode:
		ls.node = values
		conflicts = ls.conflicts(nil)
	case ScopeCluster:
		// The defaults must suit both this node and one without overrides.
		ls.cluster = values
		conflicts = append(ls.conflicts(nil), layers{cluster: values, static: ls.static}.conflicts(nil)...)
	}
	if len(conflicts) > 0 {
		return kafkaerr.New(scope.code(), "%s", conflicts[0].reason)
	}
	return nil
}

// Op is one operation of an IncrementalAlterConfigs request.
type Op struct {
	Name  string
	Kind  kmsg.IncrementalAlterConfigOp
	Value *string
}

// Alter returns the overrides that result from applying ops to current, if they
// are valid.
func (s *Settings) Alter(scope Scope, current map[string]string, ops []Op) (map[string]string, error) {
	if err := checkOps(ops); err != nil {
		return nil, kafkaerr.New(kerr.InvalidRequest, "%w", err)
	}
	next := make(map[string]string, len(current))
	maps.Copy(next, current)
	for _, op := range ops {
		switch op.Kind {
		case kmsg.IncrementalAlterConfigOpSet:
			next[op.Name] = *op.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(next, op.Name)
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			list, err := alterList(scope, next, op)
			if err != nil {
				return nil, kafkaerr.New(kerr.InvalidConfig, "%w", err)
			}
			next[op.Name] = list
		}
	}
	if err := s.Validate(scope, next); err != nil {
		return nil, err
	}
	return next, nil
}

func checkOps(ops []Op) error {
	seen := make(map[string]bool, len(ops))
	for _, op := range ops {
		switch {
		case seen[op.Name]:
			return fmt.Errorf("%s is named more than once", clip(op.Name))
		case op.Kind < kmsg.IncrementalAlterConfigOpSet || op.Kind > kmsg.IncrementalAlterConfigOpSubtract:
			return fmt.Errorf("%s: unknown operation %d", clip(op.Name), op.Kind)
		case op.Value == nil && op.Kind != kmsg.IncrementalAlterConfigOpDelete:
			return fmt.Errorf("%s needs a value", clip(op.Name))
		}
		seen[op.Name] = true
	}
	return nil
}

// alterList appends or subtracts. As in Kafka, a key without an override starts
// from the table's default, not from the value that it inherits.
func alterList(scope Scope, current map[string]string, op Op) (string, error) {
	k := scope.find(op.Name)
	switch {
	case k == nil:
		return "", scope.unknownKey(op.Name)
	case k.kind != kmsg.ConfigTypeList:
		return "", fmt.Errorf("%s is not a list, so it can only be set or deleted", clip(op.Name))
	case len(*op.Value) > maxValueBytes:
		return "", k.fault(*op.Value, errTooLong)
	}
	list, ok := current[op.Name]
	if !ok {
		list, _ = layers{}.lookup(k)
	}

	items, operands := splitList(list), splitList(*op.Value)
	drop := map[string]bool{"": true}
	if op.Kind == kmsg.IncrementalAlterConfigOpAppend {
		items = append(items, operands...)
	} else {
		for _, item := range operands {
			drop[item] = true
		}
	}
	var kept []string
	for _, item := range items {
		if !drop[item] {
			kept = append(kept, item)
			drop[item] = true
		}
	}
	return strings.Join(kept, ","), nil
}
