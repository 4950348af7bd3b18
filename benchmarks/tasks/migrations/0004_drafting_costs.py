from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0003_validate_again"),
    ]

    operations = [
        migrations.AddField(
            model_name="draft",
            name="cap_microdollars",
            field=models.BigIntegerField(
                help_text="It pauses before its benchmark's drafts might cost the workspace more than this in all.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="draft",
            name="microdollars",
            field=models.BigIntegerField(default=0, help_text="On the workspace's key."),
        ),
        migrations.AddField(
            model_name="draft",
            name="operator_microdollars",
            field=models.BigIntegerField(default=0, help_text="On the operator's key."),
        ),
    ]
