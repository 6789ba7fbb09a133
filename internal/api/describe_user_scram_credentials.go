package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

var describeUsersLayout = layout{structs(text())}

func handleDescribeUsers(_ context.Context, c *call, req *kmsg.DescribeUserSCRAMCredentialsRequest, resp *kmsg.DescribeUserSCRAMCredentialsResponse) {
	denied := c.needCluster(kmsg.ACLOperationDescribe)
	resp.ErrorCode, resp.ErrorMessage = c.explain(denied)
	image := c.Feed.Image()
	var names []string
	mentions := map[string]int{}
	for _, user := range req.Users {
		if mentions[user.Name]++; mentions[user.Name] == 1 {
			names = append(names, user.Name)
		}
	}
	if len(names) == 0 && denied == nil {
		names = image.ScramUsers()
	}
	resp.Results = slices.Grow(resp.Results, len(names))
	for _, name := range names {
		result, err := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}, denied
		if err == nil {
			result.CredentialInfos, err = describeUser(image, name, mentions[name])
		}
		result.ErrorCode, result.ErrorMessage = c.explain(err)
		resp.Results = append(resp.Results, result)
	}
}

func describeUser(image *metadata.Image, name string, mentions int) (infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo, _ error) {
	if mentions > 1 {
		return nil, kafkaerr.New(kerr.DuplicateResource, "the request names this user more than once")
	}
	for _, mechanism := range metadata.ScramMechanisms {
		if c := image.ScramCredential(name, mechanism); c != nil {
			infos = append(infos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(mechanism), Iterations: c.Iterations})
		}
	}
	if infos == nil {
		return nil, kafkaerr.New(kerr.ResourceNotFound, "there is no such user")
	}
	return infos, nil
}
