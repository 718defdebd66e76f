# Completion in editors: `hookweir schema > hookweir.schema.json`, and then this line:
# yaml-language-server: $schema=hookweir.schema.json

# connections:
#   crm:
#     url: https://crm.example.com/hooks

routes:
  NAME:
    source:
      provider: PROVIDER
      # Without secrets, anyone who has the route's URL can send to it.
      # secrets: [{ env: VARIABLE }]

    # Without branches, events are stored and not sent. `hookweir routes samples NAME` lists their fields.
    # branches:
    #   - when:
    #       - { path: _event.type, op: equals, value: order.paid }
    #     to: [crm]
