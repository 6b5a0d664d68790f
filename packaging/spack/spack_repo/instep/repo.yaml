repo:
  namespace: instep
  api: v2.0
