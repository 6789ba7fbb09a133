package config

func accessAreas() []area {
	return []area{
		{title: "Authorization", status: StatusRefused, refusal: "this version has no authorizer", keys: []key{
			stringKey("authorizer.class.name", "", "Plugin that checks access."),
		}},
	}
}
