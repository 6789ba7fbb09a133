package auth

import "strings"

// Split returns the type and the name. A principal without a colon has no type.
func (p Principal) Split() (kind, name string) {
	if kind, name, found := strings.Cut(string(p), ":"); found {
		return kind, name
	}
	return "", string(p)
}

// Name returns what follows the type.
func (p Principal) Name() string {
	_, name := p.Split()
	return name
}
