"""Makes a page's workspace required, now that every page has one."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("publishing", "0006_page_workspace")]

    operations = [
        migrations.AlterField(
            model_name="page",
            name="workspace",
            field=models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="workspaces.workspace"),
        ),
    ]
