package config

import (
	"slices"
	"strings"
)

const (
	interBrokerMechanismKey = "sasl.mechanism.inter.broker.protocol"
	controllerMechanismKey  = "sasl.mechanism.controller.protocol"
	protocolMapKey          = "listener.security.protocol.map"
	clientAuthKey           = "ssl.client.auth"
)

// Authenticates reports whether every caller must prove who it is.
func (l Listener) Authenticates() bool {
	return l.Protocol.SASL() || l.Protocol.TLS() && l.TLS.ClientAuth == ClientAuthRequired
}

// protocolOf gives Plaintext for a name that is not known, as a controller's may be.
func protocolOf(r reader, listener string) (_ Protocol, known bool) {
	protocols, _ := parseProtocolMap(r(protocolMapKey)) // It passed the key's check.
	if protocol, mapped := protocols[listener]; mapped {
		return Protocol(protocol), true
	}
	if slices.Contains(securityProtocols, listener) {
		return Protocol(listener), true
	}
	return Plaintext, false
}

func ownClientAuthKey(listener string) string {
	return listenerPrefix + strings.ToLower(listener) + "." + clientAuthKey
}

// secure returns the listeners with their security settings.
func (ls layers) secure(listeners []Listener) []Listener {
	listeners = slices.Clone(listeners)
	for i := range listeners {
		l := &listeners[i]
		l.Protocol, _ = protocolOf(ls.brokerReader(), l.Name)
		l.TLS, l.SASL = newTLS(ls.listenerReader(l.Name, "")), ls.newSASL(l.Name)
		if _, own := ls.static[ownClientAuthKey(l.Name)]; l.Protocol == SASLSSL && !own {
			l.TLS.ClientAuth = ClientAuthNone
		}
	}
	return listeners
}

// newPeerClient says how to dial a listener of other nodes, which this one need not have.
func (ls layers) newPeerClient(listener, mechanismKey string) Client {
	if listener == "" {
		return Client{Protocol: Plaintext}
	}
	protocol, _ := protocolOf(ls.brokerReader(), listener)
	mechanism := ls.brokerReader()(mechanismKey)
	return Client{Protocol: protocol, TLS: newTLS(ls.listenerReader(listener, "")), SASL: newMechanism(mechanism, ls.listenerReader(listener, mechanism))}
}

// resolveControllerListener returns the first of controller.listener.names that a controller has, or the first of all.
func (l *loader) resolveControllerListener(listeners []Listener) string {
	names := splitList(strings.ToUpper(l.text("controller.listener.names")))
	if len(names) == 0 {
		return ""
	}
	bound := func(name string) bool {
		return slices.ContainsFunc(listeners, func(l Listener) bool { return l.Name == name })
	}
	return names[max(slices.IndexFunc(names, bound), 0)]
}

// checkSecurity finds the settings with which nodes would not let each other in, or would let in anyone.
func (l *loader) checkSecurity(s *Static) {
	if len(l.faults) > 0 {
		return
	}
	ls := layers{static: l.values}
	listeners := ls.secure(s.listeners)
	secured := slices.ContainsFunc(listeners, func(l Listener) bool { return l.Protocol != Plaintext })
	if _, known := protocolOf(l.text, s.controllerListener); s.controllerListener != "" && !known && secured && l.hasPeers() {
		l.reject(protocolMapKey, "must give %s a protocol, since other listeners have TLS or SASL", clip(s.controllerListener))
	}
	if _, set := l.values["ssl.keystore.location"]; set && !slices.ContainsFunc(listeners, func(l Listener) bool { return l.Protocol.TLS() }) {
		l.notef("ssl.keystore.location is set, but no listener uses SSL or SASL_SSL, so clients' connections are not encrypted")
	}
	mechanismKeys := map[string]string{s.interBroker: interBrokerMechanismKey, s.controllerListener: controllerMechanismKey}
	for _, listener := range listeners {
		own := ownClientAuthKey(listener.Name)
		if _, set := l.values[own]; !set && listener.Protocol == SASLSSL && !strings.EqualFold(l.text(clientAuthKey), string(ClientAuthNone)) {
			l.notef("%s does not apply to %s, which uses SASL_SSL; set %s", clientAuthKey, listener.Name, own)
		}
		name, dialled := mechanismKeys[listener.Name]
		if dialled && listener.Protocol.SASL() && l.hasPeers() &&
			!slices.ContainsFunc(listener.SASL.Mechanisms, func(m Mechanism) bool { return m.Name == l.text(name) }) {
			l.reject(name, "must be among the sasl.enabled.mechanisms of %s, or nodes cannot log in to each other", clip(listener.Name))
		}
	}
}
