package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/config"
)

const jaasKey = "sasl.jaas.config"

func (w *Worker) parsePolicy() []*connect.SettingError {
	w.policy = strings.TrimPrefix(w.Raw[policyKey], "org.apache.kafka.connect.connector.policy.")
	w.policy = strings.TrimSuffix(w.policy, "ConnectorClientConfigOverridePolicy")
	if !slices.Contains([]string{"All", "None", "Principal", "Allowlist"}, w.policy) {
		return []*connect.SettingError{Fault(policyKey, "must be one of: All, None, Principal, Allowlist")}
	}
	return nil
}

func (w *Worker) allows(key string) bool {
	switch w.policy {
	case "All":
		return true
	case "Principal":
		return key == "security.protocol" || key == "sasl.mechanism" || key == jaasKey
	case "Allowlist":
		return slices.Contains(w.Raw.List(allowlistKey), key)
	}
	return false
}

// reachesOut reports whether a key names a file of the worker, or a place that it would fetch a token from.
func reachesOut(key string) bool {
	return strings.HasSuffix(key, ".location") || strings.HasSuffix(key, ".file") || strings.HasSuffix(key, ".url") || strings.Contains(key, "kerberos")
}

// checkOverrides returns the faults of the keys by themselves.
func (w *Worker) checkOverrides(role Role, overrides connect.Config) (faults []*connect.SettingError) {
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		name := role.OverridePrefix() + key
		switch {
		case !w.allows(key):
			faults = append(faults, Fault(name, "the worker's %s, %s, does not allow it", policyKey, w.policy))
		case reachesOut(key):
			faults = append(faults, Fault(name, "a connector may not name the worker's files or a token's source; give certificates and keys as PEM in ssl.truststore.certificates, ssl.keystore.certificate.chain and ssl.keystore.key"))
		case key == jaasKey:
			if jaas, err := config.ParseClientJAAS(overrides[key]); err != nil {
				faults = append(faults, &connect.SettingError{Name: name, Err: ErrSecretInvalid})
			} else if strings.Contains(jaas.Module, "Krb5") || slices.ContainsFunc(slices.Collect(maps.Keys(jaas.Options)), reachesOut) {
				faults = append(faults, Fault(name, "a connector's login may not use Kerberos or name the worker's files"))
			}
		case config.IsClientKey(key):
			if err := config.CheckClientProperty(key, overrides[key]); err != nil {
				faults = append(faults, Fault(name, "%w", err))
			}
		case !role.tunes(key) && !slices.Contains(hints, key):
			faults = append(faults, Fault(name, "the worker's clients have no such setting"))
		}
	}
	return faults
}

// withhold takes the worker's credentials out of base if the overrides change where they would go, or how well they are protected.
func withhold(base, overrides connect.Config) (ownLogin bool) {
	changes := func(prefix string) bool {
		for key, value := range overrides {
			if strings.HasPrefix(key, prefix) && strings.TrimSpace(value) != strings.TrimSpace(base[key]) {
				return true
			}
		}
		return false
	}
	elsewhere, trust := changes(bootstrapKey), changes("ssl.truststore.")
	ownTLS := elsewhere || changes("ssl.")
	ownLogin = ownTLS || changes("sasl.") || changes("security.")
	maps.DeleteFunc(base, func(key, value string) bool {
		switch {
		case key == "sasl.mechanism", strings.HasSuffix(key, ".class"):
			return false
		case key == "sasl.oauthbearer.token.endpoint.url" && strings.HasPrefix(value, "http"):
			return elsewhere
		case strings.HasPrefix(key, "sasl."):
			return ownLogin
		case strings.HasPrefix(key, "ssl.key"):
			return ownTLS
		}
		return trust && strings.HasPrefix(key, "ssl.truststore.")
	})
	return ownLogin
}
