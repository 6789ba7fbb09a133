package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/klamm-io/klamm/connect"
)

// Validation is the verdict on a config.
type Validation struct {
	// Class is the connector's long name.
	Class    string
	Settings []Checked
}

// Checked is one setting of a Validation, by its full name.
type Checked struct {
	connect.Setting
	Group string
	// Value is fit to be shown, and nil if there is none.
	Value  *string
	Errors []string
}

// Err joins the faults as *connect.SettingError.
func (v Validation) Err() error {
	var all []error
	for _, s := range v.Settings {
		for _, text := range s.Errors {
			all = append(all, &connect.SettingError{Name: s.Name, Err: errors.New(text)})
		}
	}
	return errors.Join(all...)
}

// Validate checks a connector's raw config, which may take it to its system. The error is for an unknown class.
func (c *Catalog) Validate(ctx context.Context, raw map[string]string) (Validation, error) {
	r, err := c.read(raw)
	if err != nil {
		return Validation{}, err
	}
	if b := r.bound(); len(r.faults) == 0 && b.connector().Validate != nil {
		r.blame("", classKey, guard(b.Class, func() error { return b.connector().Validate(ctx, b.Env(0), b.Config) }))
	}
	for name, meant := range r.misspelt() {
		c.logger.Warn("the connector has no such setting", "connector", raw["name"], "setting", name, "nearest", meant)
	}
	return r.validation(), nil
}

// misspelt maps each undeclared key that is within two edits of an unset one to that.
// It is no fault: a connector may read keys that it does not declare, and Kafka accepts any.
func (r *reading) misspelt() map[string]string {
	unknown := maps.Clone(r.raw)
	for _, s := range r.declared {
		delete(unknown, s.Name)
	}
	found := map[string]string{}
	for name := range unknown {
		if at := slices.IndexFunc(r.declared, func(s Checked) bool {
			_, set := r.raw[s.Name]
			return !set && max(len(name)-len(s.Name), len(s.Name)-len(name)) <= 2 && levenshtein.ComputeDistance(name, s.Name) <= 2
		}); at >= 0 {
			found[name] = r.declared[at].Name
		}
	}
	return found
}
