package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	planVersion  = 1
	maxPlanBytes = 64 << 20
	planExample  = `{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[1,2,3]}]}`
	// anyLogDir leaves the choice of directory to the broker.
	anyLogDir = "any"
)

// planEntry has pointers, since a missing or null number must not pass for 0.
type planEntry struct {
	Topic     string   `json:"topic"`
	Partition *int32   `json:"partition"`
	Replicas  []*int32 `json:"replicas"`
	LogDirs   []string `json:"log_dirs"`
}

// planFile has each partition's replicas, and their directories if any is named.
type planFile struct {
	replicas map[admin.TopicPartition][]int32
	logDirs  map[admin.TopicPartition][]string
}

// readPlanFile reads the format of kafka-reassign-partitions.sh, from stdin if path is "-".
func readPlanFile(path string, stdin io.Reader) (*planFile, error) {
	name, source := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // It was only read.
		name, source = path, file
	}
	// Windows tools write a byte-order mark, and PowerShell UTF-16.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxPlanBytes+1))
	if err != nil {
		return nil, err
	}
	targets, err := parsePlan(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return targets, nil
}

func parsePlan(text []byte) (*planFile, error) {
	if len(text) > maxPlanBytes {
		return nil, fmt.Errorf("it is larger than %d MiB; split the plan", maxPlanBytes>>20)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("it is empty; a plan looks like %s", planExample)
	}
	var plan struct {
		Version    *int        `json:"version"`
		Partitions []planEntry `json:"partitions"`
	}
	if err := json.Unmarshal(text, &plan); err != nil {
		return nil, explainPlanError(text, err)
	}
	if err := checkUniqueKeys(text); err != nil {
		return nil, err
	}
	switch {
	case plan.Version != nil && *plan.Version != planVersion:
		return nil, fmt.Errorf("its version is %d, and only %d is known", *plan.Version, planVersion)
	case plan.Partitions == nil:
		return nil, fmt.Errorf(`it has no list of "partitions"; a plan looks like %s`, planExample)
	}
	targets := &planFile{make(map[admin.TopicPartition][]int32, len(plan.Partitions)), map[admin.TopicPartition][]string{}}
	for i, entry := range plan.Partitions {
		tp, replicas, err := entry.parse()
		if err == nil && targets.replicas[tp] != nil {
			err = fmt.Errorf("%s is listed twice", tp)
		}
		if err != nil {
			return nil, fmt.Errorf(`entry %d of "partitions": %w`, i+1, err)
		}
		targets.replicas[tp] = replicas
		if slices.ContainsFunc(entry.LogDirs, func(dir string) bool { return dir != anyLogDir }) {
			targets.logDirs[tp] = entry.LogDirs
		}
	}
	return targets, nil
}

func (e planEntry) parse() (tp admin.TopicPartition, replicas []int32, err error) {
	switch {
	case e.Topic == "":
		return tp, nil, errors.New(`"topic" is missing or empty`)
	case e.Partition == nil:
		return tp, nil, errors.New(`"partition" is missing`)
	case len(e.Replicas) == 0 || slices.Contains(e.Replicas, nil):
		return tp, nil, errors.New(`"replicas" must list the ids of one or more brokers`)
	case e.LogDirs != nil && (len(e.LogDirs) != len(e.Replicas) || slices.Contains(e.LogDirs, "")):
		return tp, nil, fmt.Errorf(`"log_dirs" must have a path or %q for each of the "replicas"`, anyLogDir)
	}
	for _, id := range e.Replicas {
		replicas = append(replicas, *id)
	}
	return admin.TopicPartition{Topic: e.Topic, Partition: *e.Partition}, replicas, checkReplicaList(replicas)
}

func checkReplicaList(replicas []int32) error {
	seen := make(map[int32]bool, len(replicas))
	for _, id := range replicas {
		if id < 0 {
			return fmt.Errorf("%d is no broker's id", id)
		}
		if seen[id] {
			return fmt.Errorf("broker %d is listed twice", id)
		}
		seen[id] = true
	}
	return nil
}

// checkUniqueKeys refuses valid JSON in which one field would silently replace another.
func checkUniqueKeys(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var objects []map[string]bool
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil // The text is valid, so this is its end.
		}
		key, isText := token.(string)
		switch {
		case token == json.Delim('{'):
			objects = append(objects, map[string]bool{})
		case token == json.Delim('}'):
			objects = objects[:len(objects)-1]
		case isText && bytes.HasPrefix(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n"), []byte(":")):
			seen, folded := objects[len(objects)-1], string(bytes.ToLower([]byte(key)))
			if seen[folded] {
				return fmt.Errorf("line %d: %q is given twice", lineAt(text, decoder.InputOffset()), key)
			}
			seen[folded] = true
		}
	}
}

func explainPlanError(text []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not JSON: %w; a plan is one object, with no comments or titles, such as %s", lineAt(text, syntax.Offset), err, planExample)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		what := "the plan"
		if mismatch.Field != "" {
			what = fmt.Sprintf("%q", mismatch.Field)
		}
		return fmt.Errorf("line %d: %s cannot take a JSON %s; a plan looks like %s", lineAt(text, mismatch.Offset), what, mismatch.Value, planExample)
	}
	return err
}

// lineAt returns the line of the last of the first n bytes.
func lineAt(text []byte, n int64) int {
	return 1 + bytes.Count(text[:max(min(n, int64(len(text)))-1, 0)], []byte("\n"))
}
