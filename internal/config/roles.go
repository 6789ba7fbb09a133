package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The items of process.roles.
const (
	roleBroker     = "broker"
	roleController = "controller"
)

func hasRole(roles, role string) bool { return slices.Contains(splitList(roles), role) }

func (l *loader) hasRole(role string) bool { return hasRole(l.text("process.roles"), role) }

func checkRoles(value string) error {
	if value == "" {
		return errors.New("must be broker, controller or broker,controller")
	}
	return nil
}

func checkVoters(value string) error {
	_, err := parseVoters(value)
	return err
}

// parseVoters reads ID@HOST:PORT,...
func parseVoters(value string) ([]Voter, error) {
	var voters []Voter
	for _, item := range splitList(value) {
		digits, address, found := strings.Cut(item, "@")
		id, err := strconv.ParseInt(digits, 10, 32)
		if !found || err != nil || id < 0 {
			return nil, fmt.Errorf("%s must have the form ID@HOST:PORT, as in 1@localhost:9093", clip(item))
		}
		if _, _, err := parseAddress(address); err != nil {
			return nil, err
		}
		for _, earlier := range voters {
			if earlier.NodeID == int32(id) {
				return nil, fmt.Errorf("lists node %d twice", id)
			}
			if strings.EqualFold(earlier.Address, address) {
				return nil, fmt.Errorf("gives nodes %d and %d the same address, %s", earlier.NodeID, id, address)
			}
		}
		voters = append(voters, Voter{NodeID: int32(id), Address: address})
	}
	return voters, nil
}

func checkBootstrapServers(value string) error {
	for _, address := range splitList(value) {
		if _, _, err := parseAddress(address); err != nil {
			return err
		}
	}
	return nil
}

// controllers returns the addresses at which this node looks for the quorum,
// and the key that gives them.
func (l *loader) controllers() (name string, addresses []string) {
	voters, _ := parseVoters(l.text("controller.quorum.voters")) // Checked already.
	for _, v := range voters {
		addresses = append(addresses, v.Address)
	}
	if len(addresses) > 0 {
		return "controller.quorum.voters", addresses
	}
	return "controller.quorum.bootstrap.servers", splitList(l.text("controller.quorum.bootstrap.servers"))
}

// hasPeers reports whether the settings prove that the cluster has other nodes.
func (l *loader) hasPeers() bool {
	_, addresses := l.controllers()
	return len(addresses) > 1 || !l.hasRole(roleBroker) || !l.hasRole(roleController)
}

// checkQuorum holds the node's roles against the controllers that it lists.
func (l *loader) checkQuorum(nodeID int32) {
	if l.anyFailed("process.roles", "node.id", "broker.id", "controller.quorum.voters", "controller.quorum.bootstrap.servers") {
		return
	}
	name, addresses := l.controllers()
	voters, _ := parseVoters(l.text("controller.quorum.voters")) // Checked already.
	votes := slices.ContainsFunc(voters, func(v Voter) bool { return v.NodeID == nodeID })
	switch isController := l.hasRole(roleController); {
	case isController && len(voters) > 0 && !votes:
		l.reject(name, "this node is a controller, so its node.id, %d, must be among the voters; "+
			"to join a running quorum, set controller.quorum.bootstrap.servers instead", nodeID)
	case !isController && votes:
		l.reject(name, "node.id %d is among the voters, but process.roles lacks controller", nodeID)
	case !isController && len(addresses) == 0:
		l.reject("process.roles", "a broker must find its controllers; set controller.quorum.voters or controller.quorum.bootstrap.servers")
	}
	// A node's own address is never dialled when it is the only one.
	if len(addresses) == 1 && l.hasRole(roleController) {
		return
	}
	for _, address := range addresses {
		if host, port, _ := parseAddress(address); isWildcard(host) || port == 0 {
			l.reject(name, "%s cannot be dialled; give the host and port of the controller's listener", clip(address))
		}
	}
}

// checkControllerListeners holds the node's roles against its listeners, which
// are nil if they could not be read.
func (l *loader) checkControllerListeners(listeners []Listener) {
	if listeners == nil || l.anyFailed("process.roles") {
		return
	}
	controller := slices.IndexFunc(listeners, func(l Listener) bool { return l.Controller })
	client := slices.IndexFunc(listeners, func(l Listener) bool { return !l.Controller })
	isBroker, isController := l.hasRole(roleBroker), l.hasRole(roleController)
	switch {
	case l.hasPeers() && l.text("controller.listener.names") == "":
		l.reject("controller.listener.names", "must name the controllers' listener on every node of a cluster, as in CONTROLLER")
	case isBroker && client < 0:
		l.reject("controller.listener.names", "leaves no listener for clients in listeners (%s)", clip(l.text("listeners")))
	case !isController && controller >= 0:
		l.reject("listeners", "%s is a controller's listener, but process.roles lacks controller", clip(listeners[controller].Name))
	case !isBroker && client >= 0:
		l.reject("listeners", "%s is not in controller.listener.names, and a node that is only a controller serves no clients", clip(listeners[client].Name))
	case isController && l.hasPeers() && controller < 0:
		l.reject("listeners", "other nodes could not reach this controller; add a listener named in controller.listener.names (%s)", clip(l.text("controller.listener.names")))
	}
}

func (l *loader) resolveInterBrokerListener(listeners []Listener) string {
	clients := slices.DeleteFunc(slices.Clone(listeners), func(l Listener) bool { return l.Controller })
	if len(clients) == 0 || !l.hasRole(roleBroker) {
		return ""
	}
	serves := func(name string) bool {
		return slices.ContainsFunc(clients, func(l Listener) bool { return l.Name == name })
	}
	name := strings.ToUpper(l.text("inter.broker.listener.name"))
	switch protocol := strings.ToUpper(l.text("security.inter.broker.protocol")); {
	case name == "" && serves(protocol):
		return protocol
	case name == "" && protocol != string(Plaintext):
		l.reject("security.inter.broker.protocol", "no listener has this name; choose one with inter.broker.listener.name instead")
	case name == "":
		return clients[0].Name
	case l.values["security.inter.broker.protocol"] != "":
		l.reject("inter.broker.listener.name", "security.inter.broker.protocol chooses the same listener; set only one")
	case !serves(name):
		l.reject("inter.broker.listener.name", "must be one of listeners (%s), and not a controller's", clip(l.text("listeners")))
	}
	return name
}

// checkTimeouts refuses time-outs that would expire on a healthy cluster.
func (l *loader) checkTimeouts() {
	const wait, heartbeat, session = "replica.fetch.wait.max.ms", "broker.heartbeat.interval.ms", "broker.session.timeout.ms"
	r := reader(l.text)
	for _, limit := range []string{"replica.lag.time.max.ms", "replica.socket.timeout.ms"} {
		if !l.anyFailed(wait, limit) && r.int64(wait) > r.int64(limit) {
			l.reject(l.firstSet(wait, limit), "%s (%s) must not exceed %s (%s)", wait, r(wait), limit, r(limit))
		}
	}
	// With one role, the two values that matter are on different nodes.
	bothRoles := l.hasRole(roleBroker) && l.hasRole(roleController)
	if bothRoles && !l.anyFailed("process.roles", heartbeat, session) && r.int64(session) <= r.int64(heartbeat) {
		l.reject(l.firstSet(session, heartbeat), "%s (%s) must exceed %s (%s)", session, r(session), heartbeat, r(heartbeat))
	}
}
