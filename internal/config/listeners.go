package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

var securityProtocols = []string{string(Plaintext), string(SSL), string(SASLPlaintext), string(SASLSSL)}

// endpoint is one item of listeners or advertised.listeners.
type endpoint struct {
	name string // Upper case.
	host string
	port int
}

func isListenerName(name string) bool { return name != "" && isMadeOf(name, "-_") }

func checkListenerNames(value string) error {
	for _, name := range splitList(value) {
		if !isListenerName(name) {
			return fmt.Errorf("%s must be a listener's name: letters, digits, - and _", clip(name))
		}
	}
	return nil
}

func checkEndpoints(value string) error {
	_, err := parseEndpoints(value)
	return err
}

func parseEndpoints(value string) ([]endpoint, error) {
	if value == "" {
		return nil, errors.New("must name at least one listener")
	}
	var endpoints []endpoint
	for _, item := range splitList(value) {
		name, address, found := strings.Cut(item, "://")
		if !found || !isListenerName(name) {
			return nil, fmt.Errorf("%s must have the form NAME://HOST:PORT, as in PLAINTEXT://localhost:9092", clip(item))
		}
		host, port, err := parseAddress(address)
		if err != nil {
			return nil, err
		}
		name = strings.ToUpper(name)
		if indexOf(endpoints, name) >= 0 {
			return nil, fmt.Errorf("names %s twice; give each listener its own name", clip(name))
		}
		endpoints = append(endpoints, endpoint{name, host, port})
	}
	return endpoints, nil
}

func indexOf(endpoints []endpoint, name string) int {
	return slices.IndexFunc(endpoints, func(e endpoint) bool { return e.name == name })
}

func checkProtocolMap(value string) error {
	_, err := parseProtocolMap(value)
	return err
}

func parseProtocolMap(value string) (map[string]string, error) {
	protocols := map[string]string{}
	for _, item := range splitList(strings.ToUpper(value)) {
		name, protocol, _ := strings.Cut(item, ":")
		protocol = strings.TrimSpace(protocol)
		if !slices.Contains(securityProtocols, protocol) {
			return nil, fmt.Errorf("%s must have the form NAME:PROTOCOL, the protocol being one of %s",
				clip(item), strings.Join(securityProtocols, ", "))
		}
		protocols[strings.TrimSpace(name)] = protocol
	}
	return protocols, nil
}

func isWildcard(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "" || (err == nil && address.IsUnspecified())
}

// collides reports whether two endpoints could not both be bound.
func (e endpoint) collides(other endpoint) bool {
	return e.port != 0 && e.port == other.port && (e.host == other.host || isWildcard(e.host) || isWildcard(other.host))
}

// resolveListeners joins the keys that describe listeners.
func (l *loader) resolveListeners() []Listener {
	if l.anyFailed("listeners", "advertised.listeners", "controller.listener.names", "listener.security.protocol.map") {
		return nil
	}
	// These passed their checks; the only error left is an unset advertised.listeners.
	bound, _ := parseEndpoints(l.text("listeners"))
	advertised, _ := parseEndpoints(l.text("advertised.listeners"))
	controllers := splitList(strings.ToUpper(l.text("controller.listener.names")))
	l.checkProtocols(bound, controllers)
	l.checkPorts(bound)
	// Kafka requires the key. Since we do not, a lost line would otherwise open
	// the controller's port to clients.
	if indexOf(bound, "CONTROLLER") >= 0 && !slices.Contains(controllers, "CONTROLLER") {
		l.reject("listeners", "CONTROLLER would serve clients; add it to controller.listener.names")
	}

	for _, e := range advertised {
		if indexOf(bound, e.name) < 0 && !slices.Contains(controllers, e.name) {
			l.reject("advertised.listeners", "%s is not a name in listeners (%s)", clip(e.name), clip(l.text("listeners")))
		}
		if e.host != "" && isWildcard(e.host) {
			l.reject("advertised.listeners", "clients cannot dial %s; advertise an address that reaches this node", e.host)
		}
	}

	listeners := make([]Listener, len(bound))
	for i, e := range bound {
		public := e
		if j := indexOf(advertised, e.name); j >= 0 {
			public = advertised[j]
		}
		if isWildcard(public.host) {
			public.host = ""
		}
		listeners[i] = Listener{
			Name: e.name, Host: e.host, Port: e.port,
			AdvertisedHost: public.host, AdvertisedPort: public.port,
			Controller: slices.Contains(controllers, e.name),
		}
	}
	return listeners
}

func (l *loader) checkProtocols(bound []endpoint, controllers []string) {
	for _, e := range bound {
		if _, known := protocolOf(l.text, e.name); !known && !slices.Contains(controllers, e.name) {
			l.reject("listeners", "%[1]s has no protocol; add %[1]s:PLAINTEXT, or a safer one, to listener.security.protocol.map", clip(e.name))
		}
	}
}

func (l *loader) checkPorts(bound []endpoint) {
	for i, e := range bound {
		if j := slices.IndexFunc(bound[:i], e.collides); j >= 0 {
			l.reject("listeners", "%s and %s both use port %d", clip(bound[j].name), clip(e.name), e.port)
		}
	}
	if host, port, err := parseAddress(l.text("klamm.http.listener")); err == nil {
		if j := slices.IndexFunc(bound, endpoint{host: host, port: port}.collides); j >= 0 {
			l.reject("klamm.http.listener", "listener %s uses port %d already", clip(bound[j].name), port)
		}
	}
}
