// Package version says which build of Klamm is running.
//
// The version is the one that the Go toolchain recorded for the module, whether
// Klamm is the program or a library inside someone's tests. A release build may
// set it instead:
//
//	go build -ldflags '-X github.com/klamm-io/klamm/internal/version.override=v1.2.3' ./cmd/klamm
package version

import (
	"runtime/debug"
	"slices"
)

const (
	modulePath = "github.com/klamm-io/klamm"
	unknown    = "devel"
)

// override is set by the linker.
var override string

// String returns the version, such as "v1.2.3", or "devel" if the build
// recorded none.
func String() string {
	if override != "" {
		return override
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return unknown
	}
	return fromBuildInfo(info)
}

func fromBuildInfo(info *debug.BuildInfo) string {
	for _, module := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
		if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
			return module.Version
		}
	}
	return unknown
}
