// Package integration tests the real klamm binary against real programs, and the
// word count example through crashes, on loopback:
//
//	go test -tags integration ./integration
//
// It builds the binary, unless KLAMM_BINARY names one. A test whose program is not
// installed is skipped, or fails if KLAMM_REQUIRE_PROGRAMS is set. The programs are
// kcat, with Cyrus SASL's GSSAPI module, and MIT Kerberos with its KDC. If kcat's own
// librdkafka lacks OIDC, as Debian's does, KLAMM_LIBRDKAFKA can name the directory of
// one that has it; without that, kcat's logins by OAuth are skipped.
//
// The console's test needs chromium. If KLAMM_SCREENSHOTS names a directory, it saves
// every page there, in light, in dark and in a narrow window.
package integration
