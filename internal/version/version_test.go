package version

import (
	"runtime/debug"
	"testing"
)

func TestVersionComesFromOurModule(t *testing.T) {
	other := debug.Module{Path: "example.com/app", Version: "v9.0.0"}
	tests := map[string]struct {
		info debug.BuildInfo
		want string
	}{
		"program":     {debug.BuildInfo{Main: debug.Module{Path: modulePath, Version: "v1.2.3"}}, "v1.2.3"},
		"library":     {debug.BuildInfo{Main: other, Deps: []*debug.Module{{Path: modulePath, Version: "v1.0.0"}}}, "v1.0.0"},
		"unversioned": {debug.BuildInfo{Main: debug.Module{Path: modulePath, Version: "(devel)"}}, "devel"},
		"absent":      {debug.BuildInfo{Main: other}, "devel"},
	}
	for name, test := range tests {
		if got := fromBuildInfo(&test.info); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
