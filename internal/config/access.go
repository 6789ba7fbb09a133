package config

import (
	"fmt"
	"strings"
)

// standardAuthorizer is the name by which Kafka's files ask for ACLs.
const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// Access says how callers are authorized. It does not change while a node runs.
type Access struct {
	// Enabled is unset if everyone may do everything.
	Enabled bool
	// SuperUsers are principals, each a type, a colon and a name.
	SuperUsers []string
	// AllowIfNoACL opens a resource to everyone until some ACL applies to it.
	AllowIfNoACL bool
}

func newAccess(r reader) Access {
	superUsers, _ := parseSuperUsers(r("super.users")) // The value passed its key's check.
	return Access{Enabled: r("authorizer.class.name") != "", SuperUsers: superUsers, AllowIfNoACL: r.bool("allow.everyone.if.no.acl.found")}
}

func checkAuthorizer(class string) error {
	if class != "" && class != standardAuthorizer {
		return fmt.Errorf("no Java plugin can run here; for ACLs, name %s", standardAuthorizer)
	}
	return nil
}

// parseSuperUsers splits at semicolons, since the name in a certificate has commas.
func parseSuperUsers(value string) (principals []string, err error) {
	for item := range strings.SplitSeq(value, ";") {
		switch item = strings.TrimSpace(item); {
		case item == "":
		case !strings.Contains(item, ":"):
			return nil, fmt.Errorf("%q is not a principal, such as User:%s", item, item)
		default:
			principals = append(principals, item)
		}
	}
	return principals, nil
}
