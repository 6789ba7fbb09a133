package store

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxTasks is the most that one connector can have.
const MaxTasks = 10_000

// javaTaskClass is the key that a Java worker adds to each task config.
const javaTaskClass = "task.class"

// Connector is what the config topic says of one.
type Connector struct {
	Config map[string]string
	Target Target
	// Tasks is the last whole set of task configs, or none while the connector is stopped.
	Tasks []map[string]string
	// Version tells this Config from all others, and Generation these Tasks. Both rise with the records' offsets.
	Version, Generation int64
	// Fenced says that no task of an earlier generation can write. Unless it is set, up to Unfenced of them may.
	Fenced   bool
	Unfenced int
}

// Current reports whether the tasks were stored after the config.
func (c Connector) Current() bool { return c.Generation > c.Version }

type fencing struct {
	at    int64
	tasks int
}

// Configs is the state of the config topic.
type Configs struct {
	Signal
	logger *slog.Logger

	mu         sync.Mutex
	offset     int64
	connectors map[string]Connector
	// These records may come ahead of their connector's.
	targets  map[string]Target
	fencings map[string]fencing
	// pending are task configs that wait for their commit.
	pending  map[string]map[int]map[string]string
	restarts map[Restart]bool
	key      []byte
}

// NewConfigs returns the state of an empty topic.
func NewConfigs(logger *slog.Logger) *Configs {
	return &Configs{
		logger: logger, connectors: map[string]Connector{}, targets: map[string]Target{}, fencings: map[string]fencing{},
		pending: map[string]map[int]map[string]string{}, restarts: map[Restart]bool{},
	}
}

// Get returns a connector.
func (s *Configs) Get(name string) (_ Connector, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(name)
}

func (s *Configs) get(name string) (Connector, bool) {
	c, found := s.connectors[name]
	if c.Target = cmp.Or(s.targets[name], Started); c.Target == Stopped {
		c.Tasks = nil
	}
	f := s.fencings[name]
	c.Fenced, c.Unfenced = f.at > c.Generation, f.tasks
	return c, found
}

// All returns the connectors, and the offset after the last record that they reflect.
func (s *Configs) All() (_ map[string]Connector, offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make(map[string]Connector, len(s.connectors))
	for name := range s.connectors {
		all[name], _ = s.get(name)
	}
	return all, s.offset
}

// TakeRestarts returns the requests that have come since it was last called.
func (s *Configs) TakeRestarts() []Restart {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.restarts)
	return slices.Collect(maps.Keys(s.restarts))
}

// SessionKey returns the secret that the workers share, or nil.
func (s *Configs) SessionKey() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.key
}

// Apply takes in the next record.
func (s *Configs) Apply(r *kgo.Record) {
	defer s.Notify()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offset = r.Offset + 1
	for _, kind := range configKinds {
		if name, ok := strings.CutPrefix(string(r.Key), kind.prefix); ok {
			if err := kind.apply(s, name, r.Value); err != nil {
				s.logger.Warn("skipping a record of the config topic", "key", string(r.Key), "offset", r.Offset, "cause", err)
			}
			return
		}
	}
}

var configKinds = []struct {
	prefix string
	apply  func(s *Configs, name string, value []byte) error
}{
	{connectorPrefix, (*Configs).applyConnector},
	{taskPrefix, (*Configs).applyTask},
	{commitPrefix, (*Configs).applyCommit},
	{targetPrefix, (*Configs).applyTarget},
	{restartPrefix, (*Configs).applyRestart},
	{fencingPrefix, (*Configs).applyFencing},
	{sessionKey, (*Configs).applySessionKey},
}

// properties leaves out the nulls that a Java worker may have stored, which mean that a key is not set.
func properties(value []byte) (map[string]string, error) {
	v, err := decode[struct{ Properties map[string]*string }](value)
	if err != nil || v.Properties == nil {
		return nil, errValue
	}
	config := make(map[string]string, len(v.Properties))
	for key, value := range v.Properties {
		if value != nil {
			config[key] = *value
		}
	}
	return config, nil
}

func (s *Configs) applyConnector(name string, value []byte) error {
	if value == nil {
		delete(s.connectors, name)
		delete(s.pending, name)
		return nil
	}
	config, err := properties(value)
	if err == nil {
		c := s.connectors[name]
		c.Config, c.Version = config, s.offset
		s.connectors[name] = c
	}
	return err
}

func (s *Configs) applyTask(key string, value []byte) error {
	name, task, err := parseTaskKey(key)
	if err != nil || value == nil {
		return err
	}
	config, err := properties(value)
	if err != nil {
		return err
	}
	if s.pending[name] == nil {
		s.pending[name] = map[int]map[string]string{}
	}
	s.pending[name][task] = config
	return nil
}

func (s *Configs) applyCommit(name string, value []byte) error {
	pending := s.pending[name]
	delete(s.pending, name)
	c, found := s.connectors[name]
	if !found || value == nil {
		// Compaction has taken the config that these tasks were made from.
		return nil
	}
	v, err := decode[commitValue](value)
	if err != nil || v.Tasks == nil || *v.Tasks < 0 || *v.Tasks > MaxTasks {
		return errValue
	}
	c.Tasks, c.Generation = make([]map[string]string, *v.Tasks), s.offset
	for i := range c.Tasks {
		if c.Tasks[i] = pending[i]; c.Tasks[i] == nil {
			return errors.New("some of its task configs are missing, so the connector must make them again")
		}
	}
	if len(c.Tasks) > 0 && c.Tasks[0][javaTaskClass] != c.Config[javaTaskClass] {
		// Only the Java connector that made these can read them. The connector's owner makes new ones.
		c.Tasks, c.Generation = nil, 0
	}
	s.connectors[name] = c
	return nil
}

func (s *Configs) applyTarget(name string, value []byte) error {
	if value == nil {
		delete(s.targets, name)
		return nil
	}
	v, err := decode[targetValue](value)
	target := cmp.Or(v.New, v.Old)
	if err != nil || target != Started && target != Paused && target != Stopped {
		return errValue
	}
	s.targets[name] = target
	return nil
}

func (s *Configs) applyRestart(name string, value []byte) error {
	r, err := decode[Restart](value)
	if r.Connector = name; err == nil {
		s.restarts[r] = true
	}
	return err
}

func (s *Configs) applyFencing(name string, value []byte) error {
	v, err := decode[fencingValue](value)
	if err != nil || v.Tasks < 0 || v.Tasks > MaxTasks {
		return errValue
	}
	s.fencings[name] = fencing{s.offset, v.Tasks}
	return nil
}

func (s *Configs) applySessionKey(_ string, value []byte) error {
	v, err := decode[sessionValue](value)
	if err != nil || len(v.Key) == 0 {
		return errValue
	}
	s.key = v.Key
	return nil
}
