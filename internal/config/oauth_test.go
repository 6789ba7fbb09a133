package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestOAuthAndKerberosKeysReachTheirStructs(t *testing.T) {
	read := func(values layer) []any {
		r := layers{static: values}.listenerReader("OUT", MechanismOAuth)
		return []any{newOAuth(r), newKerberos(r)}
	}
	for _, a := range slices.Concat(oauthAreas(), kerberosAreas()) {
		for _, k := range a.keys {
			value, _ := otherValue(&k)
			if strings.HasSuffix(k.name, ".url") {
				value = "https://example.test/"
			}
			changed := !reflect.DeepEqual(read(layer{"listener.name.out.oauthbearer." + k.name: value}), read(nil))
			if changed != (a.status == StatusHonoured) {
				t.Errorf("%s=%s is %s, but changes the settings: %t", k.name, value, a.status, changed)
			}
		}
	}
}

func TestProviderURLs(t *testing.T) {
	for url, good := range map[string]bool{
		"https://host/keys": true, "http://host:1": true, "file:///keys": true, "file:keys": true,
		"host/keys": false, "https:///keys": false, "ftp://host/keys": false, "file://host/keys": false, "file:": false, "%": false,
	} {
		if err := checkProviderURL(url); (err == nil) != good {
			t.Errorf("%s: %v", url, err)
		}
	}
}
