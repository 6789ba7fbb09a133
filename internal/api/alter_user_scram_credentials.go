package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

var alterUsersLayout = layout{structs(text(), fixed(1)), structs(text(), fixed(5), blob(), blob())}

func handleAlterUsers(ctx context.Context, c *call, req *kmsg.AlterUserSCRAMCredentialsRequest, resp *kmsg.AlterUserSCRAMCredentialsResponse) {
	var changes controller.AlterUsers
	for _, d := range req.Deletions {
		changes = append(changes, controller.CredentialChange{User: d.Name, Mechanism: metadata.ScramMechanism(d.Mechanism), Remove: true})
	}
	for _, u := range req.Upsertions {
		changes = append(changes, controller.CredentialChange{
			User: u.Name, Mechanism: metadata.ScramMechanism(u.Mechanism), Iterations: u.Iterations, Salt: u.Salt, SaltedPassword: u.SaltedPassword,
		})
	}
	results := decide(ctx, c, changes, len(changes), itself)
	answered := map[string]bool{}
	for i, change := range changes {
		if !answered[change.User] {
			result := kmsg.AlterUserSCRAMCredentialsResponseResult{User: change.User}
			result.ErrorCode, result.ErrorMessage = c.explain(results[i])
			answered[change.User], resp.Results = true, append(resp.Results, result)
		}
	}
}
