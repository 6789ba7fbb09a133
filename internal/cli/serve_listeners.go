package cli

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	listenersKey  = "listeners"
	advertisedKey = "advertised.listeners"
	httpKey       = "klamm.http.listener"
	plaintext     = "PLAINTEXT"
)

// listenerFlag is the value of --listen or --advertise. At most one field is set.
type listenerFlag struct {
	// address is that of the client listener alone.
	address string
	// list has the form of the setting, and replaces it whole.
	list string
}

func parseListenerFlag(flag, value string) (listenerFlag, error) {
	if address := strings.TrimPrefix(value, plaintext+"://"); !strings.Contains(address, "://") {
		return listenerFlag{address: address}, checkHostPort(flag, address)
	}
	for item := range strings.SplitSeq(value, ",") {
		name, address, _ := strings.Cut(strings.TrimSpace(item), "://")
		if name == "" || !isHostName(name) || checkHostPort(flag, address) != nil {
			return listenerFlag{}, usagef("--%s takes host:port or a list of NAME://host:port, not %q", flag, value)
		}
	}
	return listenerFlag{list: value}, nil
}

func checkHostPort(flag, address string) error {
	host, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	_, ipErr := netip.ParseAddr(host)
	if splitErr != nil || portErr != nil || (ipErr != nil && !isHostName(host)) {
		return usagef("--%s takes host:port, such as localhost:9092 or [::1]:9092, not %q", flag, address)
	}
	return nil
}

func isHostName(text string) bool {
	return strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// listenerOverrides returns what --listen and --advertise add to sources.
func listenerOverrides(sources config.Sources, listen, advertise listenerFlag) ([]config.Override, error) {
	var overrides []config.Override
	set := func(key, value, origin string) {
		overrides = append(overrides, config.Override{Key: key, Value: value, Origin: origin})
	}
	if listen.list != "" {
		set(listenersKey, listen.list, "--listen")
	}
	if advertise.list != "" {
		set(advertisedKey, advertise.list, "--advertise")
	}
	if listen.address == "" && advertise.address == "" {
		return overrides, nil
	}

	// HTTP is left out here, since it may want the port that --listen is about to free.
	sources.Overrides = slices.Concat(sources.Overrides, overrides, []config.Override{{Key: httpKey}})
	before, err := config.Load(sources)
	if err != nil {
		return nil, err
	}
	client, err := clientListener(before.Resolve(config.Dynamic{}).Broker().Listeners)
	if err != nil {
		return nil, err
	}
	advertised := settingEntries(before, advertisedKey)
	if advertise.address != "" {
		set(advertisedKey, withEntry(advertised, client.Name, advertise.address), "--advertise")
	}
	if listen.address == "" {
		return overrides, nil
	}
	set(listenersKey, withEntry(settingEntries(before, listenersKey), client.Name, listen.address), "--listen")

	// The old port would send clients to whatever listens there now. One that
	// the same command line asks for is meant, though.
	meant := advertise.address != "" || slices.ContainsFunc(sources.Overrides, func(o config.Override) bool { return o.Key == advertisedKey })
	_, port, _ := net.SplitHostPort(listen.address) // Checked already.
	if !meant && port != strconv.Itoa(client.Port) && indexOfEntry(advertised, client.Name) >= 0 {
		set(advertisedKey, withEntry(advertised, client.Name, net.JoinHostPort(client.AdvertisedHost, port)), "--listen")
	}
	return overrides, nil
}

// clientListener picks the listener that a plain host:port stands for.
func clientListener(all []config.Listener) (config.Listener, error) {
	var names []string
	var client config.Listener
	for _, l := range all {
		switch {
		case l.Controller:
		case l.Name == plaintext:
			return l, nil
		default:
			client, names = l, append(names, l.Name)
		}
	}
	if len(names) == 0 {
		return client, usagef("--listen and --advertise change the listener for clients, and a node that is only a controller has none; give the whole list, as NAME://host:port,...")
	}
	if len(names) > 1 {
		return client, usagef("--listen and --advertise cannot choose among the listeners %s; give the whole list, as NAME://host:port,...",
			strings.Join(names, ", "))
	}
	return client, nil
}

func settingEntries(settings *config.Static, key string) []string {
	for _, s := range settings.Effective() {
		if s.Name == key && s.Value != nil {
			return strings.FieldsFunc(*s.Value, func(r rune) bool { return r == ',' || r == ' ' })
		}
	}
	return nil
}

func indexOfEntry(entries []string, name string) int {
	return slices.IndexFunc(entries, func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), name+"://") })
}

// withEntry returns a list of listeners in which name has this address.
func withEntry(entries []string, name, address string) string {
	entries, entry := slices.Clone(entries), name+"://"+address
	if i := indexOfEntry(entries, name); i >= 0 {
		entries[i] = entry
	} else {
		entries = append(entries, entry)
	}
	return strings.Join(entries, ",")
}

// warnOfUnreachable only warns, since a proxy or tunnel may join the two addresses.
func warnOfUnreachable(logger *slog.Logger, sockets []announcedSocket) {
	for _, s := range sockets {
		if !s.Controller && isLoopback(s.Bound) && !isLoopback(s.Advertised) {
			logger.Warn("a listener is bound to loopback but advertises another address, where clients may not reach it; see --listen",
				"listener", s.Listener, "bound", s.Bound, "advertised", s.Advertised)
		}
	}
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.HasSuffix("."+strings.ToLower(strings.TrimSuffix(host, ".")), ".localhost")
}
