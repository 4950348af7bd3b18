"""What a person does with their account and their workspaces. The rules themselves are in `fullbench.workspaces`.

    allauth_adapters, sign_up  signing up and signing in, with django-allauth
    views, admins              the local sign-in link, and a site's first member of staff
    pages/, tools              a workspace's settings, in the browser and for agents
    data_export, deletion      downloading one's data, and deleting a workspace or an account

It has no models. It may import `credits`, `agent_api` and all that is below them.
"""
