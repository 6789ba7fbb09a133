package simnet

// Process is one process's use of a host. Its calls fail after the host's next
// Crash or PowerCut, so what is left of a dead process cannot reach anyone.
type Process struct {
	host *Host
	life int
}

// Process returns a process that lives until the next Crash or PowerCut.
func (h *Host) Process() Process {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	return Process{h, h.life}
}

// gone needs the network's lock.
func (p Process) gone() bool { return p.host.off || p.life != p.host.life }

// Crash is kill -9: it closes the host's listeners and resets its connections, all
// at once. The host can listen and dial again straight away, as a restarted process would.
func (h *Host) Crash() {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.endProcesses()
	for c := range h.conns {
		c.reset()
	}
}

// PowerCut ends the host's listeners and connections and tells nobody. Until
// PowerOn, dials to it hang and what is sent to it is held.
func (h *Host) PowerCut() {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.off = true
	h.network.reroute()
	for c := range h.conns {
		c.out.vanish()
		h.forget(c)
	}
	h.endProcesses()
}

// PowerOn undoes a PowerCut, if any. A peer finds an old connection reset once
// it sends on it, or 15 seconds after the cut, as a keep-alive probe would.
func (h *Host) PowerOn() {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	h.off = false
	h.network.reroute()
}

func (h *Host) endProcesses() {
	h.life++
	for _, l := range h.listeners {
		l.shut()
	}
	h.network.rerouted.Broadcast()
}
