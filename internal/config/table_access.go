package config

func accessAreas() []area {
	superUsers := func(value string) error {
		_, err := parseSuperUsers(value)
		return err
	}
	return []area{
		{title: "Authorization", status: StatusHonoured, keys: []key{
			stringKey("authorizer.class.name", "", "Turns [ACLs](acls.md) on.").shaped("empty, or "+standardAuthorizer, checkAuthorizer),
			stringKey("super.users", unset, "Principals that pass every access check. List those of the nodes.").
				shaped("TYPE:NAME;...", superUsers).unlisted(),
			boolKey("allow.everyone.if.no.acl.found", "false", "Open each resource to everyone until an ACL applies to it.").unlisted(),
		}},
	}
}
