//go:build !synctests

package sim_test

// durableLocks says that franz-go was built with locks that virtual time can wait for.
const durableLocks = false
