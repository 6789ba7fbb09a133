package config

// Audit says where a node records logins, denials and admin changes. At most one of File and Topic is set.
type Audit struct {
	File, Topic string
	Events      []string
	// Strict turns away all but super users while records cannot be written.
	Strict bool
}

func auditAreas() []area {
	return []area{
		{title: "Audit", status: StatusHonoured, keys: []key{
			stringKey("klamm.audit.file", "", "A file to which the node appends its [audit records](audit.md)."),
			stringKey("klamm.audit.topic", "", "A topic to which the broker writes its audit records, in place of a file. It is made if missing."),
			listKey("klamm.audit.events", "login,denial,change", "What is recorded.").oneOf("login", "denial", "change"),
			stringKey("klamm.audit.on.failure", "continue", "Whether logins and admin changes go on while records cannot be written. Super users always do.").
				oneOf("continue", "refuse"),
		}},
	}
}

func newAudit(r reader) Audit {
	return Audit{
		File: r("klamm.audit.file"), Topic: r("klamm.audit.topic"),
		Events: splitList(r("klamm.audit.events")), Strict: r("klamm.audit.on.failure") == "refuse",
	}
}

func auditConflicts(r reader) (found []conflict) {
	a := newAudit(r)
	for _, rule := range []struct {
		broken bool
		conflict
	}{
		{a.File != "" && a.Topic != "", conflict{[]string{"klamm.audit.file", "klamm.audit.topic"}, "set only one of klamm.audit.file and klamm.audit.topic"}},
		{a.Topic != "" && !hasRole(r("process.roles"), roleBroker), conflict{[]string{"klamm.audit.topic"}, "only a broker can write to klamm.audit.topic; set klamm.audit.file on a controller"}},
		{a.Strict && a.File+a.Topic == "", conflict{[]string{"klamm.audit.on.failure"}, "klamm.audit.on.failure=refuse needs klamm.audit.file or klamm.audit.topic"}},
		{a.Strict && r("super.users") == "", conflict{[]string{"klamm.audit.on.failure"}, "klamm.audit.on.failure=refuse would lock the nodes out too; list them in super.users"}},
	} {
		if rule.broken {
			found = append(found, rule.conflict)
		}
	}
	return found
}
