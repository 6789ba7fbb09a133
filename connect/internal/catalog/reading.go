package catalog

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// reading is one pass over a raw config, which gathers every fault.
type reading struct {
	catalog  *Catalog
	plugin   *plugin
	raw      map[string]string
	cfg      connect.Config
	secrets  settings.Secrets
	declared []Checked
	faults   map[string][]string
	pipeline Pipeline
	creation TopicCreation
}

func (c *Catalog) newReading(raw map[string]string) *reading {
	r := &reading{catalog: c, raw: raw, faults: map[string][]string{}}
	var faults []*connect.SettingError
	r.cfg, r.secrets, faults = c.worker.Resolve(raw)
	// These say only what the user wrote, and hide the faults that follow from them.
	for _, f := range faults {
		r.faults[f.Name] = append(r.faults[f.Name], f.Err.Error())
	}
	for secret := range c.worker.Secrets {
		if _, ours := r.secrets[secret]; !ours {
			r.secrets[secret] = ""
		}
	}
	for name, value := range r.cfg {
		if strings.Contains(name, ".override.") && secretOverride(name) {
			r.hide(value)
		}
	}
	return r
}

func secretOverride(name string) bool {
	return slices.ContainsFunc([]string{".password", ".jaas.config", ".key", ".secret", ".passphrase"}, func(end string) bool { return strings.HasSuffix(name, end) })
}

func (r *reading) hide(value string) {
	if _, known := r.secrets[value]; !known {
		r.secrets[value] = ""
	}
}

// read checks all but what takes the connector's own Validate. Its error is for an unknown class.
func (c *Catalog) read(raw map[string]string) (*reading, error) {
	p, err := c.find(raw[classKey], Source, Sink)
	if err != nil {
		return nil, &connect.SettingError{Name: classKey, Err: err}
	}
	r := c.newReading(raw)
	r.plugin = p
	r.literal("name")
	r.cfg, _ = r.check("Common", "", commonSettings(p), r.cfg)
	r.cfg, _ = r.check("Connector", "", p.Settings, r.cfg)
	r.readConverters()
	r.readTransforms()
	for _, role := range []settings.Role{settings.Producer, settings.Consumer, settings.Admin} {
		if len(r.cfg.Under(role.OverridePrefix())) > 0 {
			_, err := c.worker.ClientOptions(role, r.cfg)
			r.blame("", classKey, err)
		}
	}
	if p.kind == Sink {
		r.checkSink()
	} else {
		r.literal("topic.creation.groups")
		r.creation = r.readTopicCreation()
		r.checkSource()
	}
	return r, nil
}

func (r *reading) resolved(name string) bool {
	raw, set := r.raw[name]
	return set && strings.Contains(raw, "${") && strings.TrimSpace(raw) != strings.TrimSpace(r.cfg[name])
}

// literal refuses a placeholder in a key whose value is shown, or becomes part of the names of other keys.
func (r *reading) literal(name string) {
	if r.resolved(name) {
		r.cfg[name] = r.raw[name]
		r.fault(name, errors.New("cannot have a placeholder"))
	}
}

// check declares the settings under a prefix, and returns their values without it.
func (r *reading) check(group, prefix string, declared []connect.Setting, from connect.Config) (cfg connect.Config, sound bool) {
	sound, cfg = true, from.Under(prefix)
	for _, s := range declared {
		if s.Kind == connect.KindPassword {
			r.hide(cfg[s.Name])
		}
		s.Name = prefix + s.Name
		r.declared = append(r.declared, Checked{Setting: s, Group: group})
		sound = sound && r.faults[s.Name] == nil
	}
	err := guard("the check of a setting", func() error {
		var faults []*connect.SettingError
		cfg, faults = settings.Check(declared, cfg, func(name string) bool { return r.resolved(prefix + name) })
		for _, f := range faults {
			r.fault(prefix+f.Name, f.Err)
			sound = false
		}
		return nil
	})
	r.fault(classKey, err)
	return cfg, sound && err == nil
}

// fault keeps the first fault of a setting, since later ones tend to follow from it.
func (r *reading) fault(name string, err error) {
	if err != nil && r.faults[name] == nil {
		r.faults[name] = []string{r.secrets.Scrub(err.Error())}
	}
}

// blame files a plugin's error under the settings that it names, or else under fallback.
func (r *reading) blame(prefix, fallback string, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			r.blame(prefix, fallback, part)
		}
		return
	}
	named, ok := errors.AsType[*connect.SettingError](err)
	if !ok {
		r.fault(fallback, err)
		return
	}
	name, cause := prefix+named.Name, named.Err
	// Scrubbing finds whole secrets, but a plugin may quote a part, such as an item of a list.
	if r.resolved(name) && quotesPart(r.secrets.Scrub(cause.Error()), r.cfg[name], r.raw[name]) {
		cause = settings.ErrSecretInvalid
	}
	r.fault(name, cause)
}

func quotesPart(text, resolved, raw string) bool {
	words := strings.FieldsFunc(resolved, func(c rune) bool { return strings.ContainsRune(" \t\r\n,:;=/@?&.\"'", c) })
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) > 2 && !strings.Contains(raw, word) && strings.Contains(strings.ToLower(text), strings.ToLower(word))
	})
}

func (r *reading) validation() Validation {
	v := Validation{Settings: slices.Clone(r.declared)}
	if r.plugin != nil {
		v.Class = r.plugin.Class
	}
	for _, name := range slices.Sorted(maps.Keys(r.faults)) {
		if !slices.ContainsFunc(r.declared, func(c Checked) bool { return c.Name == name }) {
			v.Settings = append(v.Settings, Checked{Setting: connect.Setting{Name: name}, Group: "Other"})
		}
	}
	for i := range v.Settings {
		s := &v.Settings[i]
		if s.Errors = r.faults[s.Name]; s.Kind == "" {
			s.Kind = connect.KindString
		}
		if value, set := r.raw[s.Name]; set && (s.Kind == connect.KindPassword || s.Group == "Other") {
			s.Value = new(settings.Hidden)
		} else if set {
			s.Value = &value
		} else if s.Default != "" {
			s.Value = &s.Default
		}
	}
	return v
}
